"""The list of all built-in operators."""

from ga_plugins.operators.crossover import edges, positional
from ga_plugins.operators.crossover import lists as list_crossovers
from ga_plugins.operators.crossover import mixed as mixed_crossovers
from ga_plugins.operators.crossover import partitions as partition_crossovers
from ga_plugins.operators.crossover import permutations as permutation_crossovers
from ga_plugins.operators.crossover import reals as real_crossovers
from ga_plugins.operators.crossover import subsets as subset_crossovers
from ga_plugins.operators.crossover import trees as tree_crossovers
from ga_plugins.operators.mutation import bits, integers
from ga_plugins.operators.mutation import lists as list_mutations
from ga_plugins.operators.mutation import mixed as mixed_mutations
from ga_plugins.operators.mutation import partitions as partition_mutations
from ga_plugins.operators.mutation import permutations as permutation_mutations
from ga_plugins.operators.mutation import reals as real_mutations
from ga_plugins.operators.mutation import subsets as subset_mutations
from ga_plugins.operators.mutation import trees as tree_mutations
from ga_plugins.operators.selection import lexicase, nsga2, nsga3, ordering, spea2, weighted
from ga_plugins.operators.specs import OperatorSpec

# Listings and the value `all` use this order within each role.
BUILTIN_OPERATORS: list[OperatorSpec] = [
    positional.ONE_POINT,
    positional.TWO_POINT,
    positional.UNIFORM,
    positional.MESSY_ONE_POINT,
    permutation_crossovers.ORDERED,
    permutation_crossovers.PARTIALLY_MATCHED,
    permutation_crossovers.UNIFORM_PARTIALLY_MATCHED,
    real_crossovers.BLEND,
    real_crossovers.SIMULATED_BINARY,
    real_crossovers.SIMULATED_BINARY_BOUNDED,
    real_crossovers.ES_BLEND,
    real_crossovers.ES_TWO_POINT,
    bits.FLIP_BIT,
    integers.UNIFORM,
    real_mutations.GAUSSIAN,
    real_mutations.POLYNOMIAL_BOUNDED,
    real_mutations.ES_LOG_NORMAL,
    permutation_mutations.SHUFFLE_INDEXES,
    permutation_mutations.INVERSION,
    ordering.TOURNAMENT,
    ordering.RANDOM,
    ordering.BEST,
    ordering.WORST,
    weighted.ROULETTE,
    weighted.STOCHASTIC_UNIVERSAL,
    ordering.DOUBLE_TOURNAMENT,
    lexicase.LEXICASE,
    lexicase.EPSILON,
    lexicase.AUTOMATIC_EPSILON,
    nsga2.CROWDED_TOURNAMENT,
    nsga2.NSGA2,
    nsga3.NSGA3,
    spea2.SPEA2,
    tree_crossovers.ONE_POINT,
    tree_crossovers.LEAF_BIASED,
    tree_mutations.UNIFORM,
    tree_mutations.NODE_REPLACEMENT,
    tree_mutations.INSERT,
    tree_mutations.SHRINK,
    tree_mutations.EPHEMERAL,
    edges.EDGE_RECOMBINATION,
    permutation_crossovers.CYCLE,
    permutation_mutations.SWAP,
    permutation_mutations.REORDER,
    bits.FLIP_ONE,
    integers.STEP,
    weighted.RANK,
    permutation_crossovers.POSITION_BASED,
    permutation_crossovers.ORDER_BASED,
    permutation_crossovers.PARTIALLY_MAPPED,
    real_crossovers.ARITHMETIC,
    permutation_mutations.INSERTION,
    permutation_mutations.DISPLACEMENT,
    permutation_mutations.SCRAMBLE,
    bits.HEAVY_TAILED,
    real_mutations.NON_UNIFORM,
    subset_crossovers.SUBSET,
    subset_mutations.SUBSET,
    mixed_crossovers.MIXED,
    mixed_mutations.MIXED,
    list_crossovers.LIST,
    list_mutations.LIST,
    partition_crossovers.PARTITION,
    partition_mutations.PARTITION,
    partition_mutations.RELOCATE,
    partition_mutations.EXCHANGE,
]
