"""The built-in values of the `algorithm` setting."""

from ga_plugins.algorithms.classic import MuCommaLambda, MuPlusLambda, Simple
from ga_plugins.algorithms.cma import CMA
from ga_plugins.algorithms.islands import Islands
from ga_plugins.algorithms.method import SearchMethod
from ga_plugins.algorithms.pareto import NSGA2, NSGA3, SPEA2
from ga_plugins.algorithms.portfolio.annealing import Annealing
from ga_plugins.algorithms.portfolio.auto import Auto
from ga_plugins.algorithms.portfolio.coordinate_search import CoordinateSearch
from ga_plugins.algorithms.portfolio.differential_evolution import DifferentialEvolution
from ga_plugins.algorithms.portfolio.gaussian_process import GaussianProcess
from ga_plugins.algorithms.portfolio.hill_climbing import OnePlusOne
from ga_plugins.algorithms.portfolio.least_squares import LeastSquares
from ga_plugins.algorithms.portfolio.limited_memory_es import LimitedMemoryES
from ga_plugins.algorithms.portfolio.linkage import Linkage
from ga_plugins.algorithms.portfolio.mixed_cma import CatCMA
from ga_plugins.algorithms.portfolio.noisy_es import NoisyES
from ga_plugins.algorithms.portfolio.pareto_ga import ParetoGA
from ga_plugins.algorithms.portfolio.quadratic_cma import QuadraticCMA
from ga_plugins.algorithms.portfolio.random_search import RandomSearch
from ga_plugins.algorithms.portfolio.restarting_ga import RestartingGA
from ga_plugins.algorithms.portfolio.slsqp import SLSQP
from ga_plugins.algorithms.portfolio.surrogate import Surrogate
from ga_plugins.algorithms.portfolio.trust_region import TrustRegion
from ga_plugins.algorithms.steady_state import SteadyState
from ga_plugins.algorithms.survival import Brood, Truncation

BUILTIN_METHODS: tuple[type[SearchMethod], ...] = (
    Auto,
    SteadyState,
    Islands,
    RandomSearch,
    OnePlusOne,
    Annealing,
    RestartingGA,
    Linkage,
    DifferentialEvolution,
    QuadraticCMA,
    NoisyES,
    LimitedMemoryES,
    SLSQP,
    LeastSquares,
    TrustRegion,
    CatCMA,
    CoordinateSearch,
    Surrogate,
    GaussianProcess,
    ParetoGA,
    Simple,
    MuPlusLambda,
    MuCommaLambda,
    Truncation,
    Brood,
    NSGA2,
    NSGA3,
    SPEA2,
    CMA,
)
