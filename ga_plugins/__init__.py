"""Genetic algorithms on DEAP, with problems as pluggy plugins.

Each name is imported when it is first used, so that the command line starts fast.
"""

lazy from ga_plugins.algorithms.base import Algorithm
lazy from ga_plugins.algorithms.engines.base import Engine
lazy from ga_plugins.algorithms.optimizer import Context, Optimizer, Results
lazy from ga_plugins.algorithms.plan import Plan
lazy from ga_plugins.api.functions import maximize, minimize
lazy from ga_plugins.api.resume_run import open_run
lazy from ga_plugins.api.run import run
lazy from ga_plugins.api.search import Candidate, Search
lazy from ga_plugins.api.toolbox import toolbox
lazy from ga_plugins.core.fitness import Evaluation, Maximize, Minimize, Pareto
lazy from ga_plugins.core.result import Result
lazy from ga_plugins.core.stop import Stop
lazy from ga_plugins.exceptions import InputError, Interrupted, PluginError, RunError, note, spell
lazy from ga_plugins.experiments.comparison.compare import compare, open_comparison
lazy from ga_plugins.experiments.comparison.result import Comparison
lazy from ga_plugins.experiments.resume import resume
lazy from ga_plugins.experiments.tuning.result import Tuning
lazy from ga_plugins.experiments.tuning.tune import tune
lazy from ga_plugins.genomes.base import Genome
lazy from ga_plugins.genomes.bits import Bits
lazy from ga_plugins.genomes.choices import Choices
lazy from ga_plugins.genomes.formula import Formula
lazy from ga_plugins.genomes.ints import Ints
lazy from ga_plugins.genomes.list_of import ListOf
lazy from ga_plugins.genomes.mixed import Mixed
lazy from ga_plugins.genomes.partition import Partition
lazy from ga_plugins.genomes.permutation import Permutation
lazy from ga_plugins.genomes.reals import Reals
lazy from ga_plugins.genomes.scalars import Choice, Int, Real
lazy from ga_plugins.genomes.simplex import Simplex
lazy from ga_plugins.genomes.subset import Subset
lazy from ga_plugins.genomes.text import Text
lazy from ga_plugins.genomes.tree import Tree
lazy from ga_plugins.operators.specs import Crossover, Mutation, Operator, Selection
lazy from ga_plugins.plugins.hooks import hookimpl
lazy from ga_plugins.reports.blocks import Heading, Table
lazy from ga_plugins.reports.page import html_page
lazy from ga_plugins.runner.executors.factory import spread
lazy from ga_plugins.runner.progress import Progress
lazy from ga_plugins.utils.files import new_folder, read_text, write_csv, write_text

__all__ = [
    "Algorithm",
    "Bits",
    "Candidate",
    "Choice",
    "Choices",
    "Comparison",
    "Context",
    "Crossover",
    "Engine",
    "Evaluation",
    "Formula",
    "Genome",
    "Heading",
    "InputError",
    "Int",
    "Interrupted",
    "Ints",
    "ListOf",
    "Maximize",
    "Minimize",
    "Mixed",
    "Mutation",
    "Operator",
    "Optimizer",
    "Pareto",
    "Partition",
    "Permutation",
    "Plan",
    "PluginError",
    "Progress",
    "Real",
    "Reals",
    "Result",
    "Results",
    "RunError",
    "Search",
    "Selection",
    "Simplex",
    "Stop",
    "Subset",
    "Table",
    "Text",
    "Tree",
    "Tuning",
    "compare",
    "hookimpl",
    "html_page",
    "maximize",
    "minimize",
    "new_folder",
    "note",
    "open_comparison",
    "open_run",
    "read_text",
    "resume",
    "run",
    "spell",
    "spread",
    "toolbox",
    "tune",
    "write_csv",
    "write_text",
]

__version__ = "0.1.0"
