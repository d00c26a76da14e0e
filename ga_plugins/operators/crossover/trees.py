"""The crossovers of `deap.gp`."""

from deap import gp

from ga_plugins.operators.specs import Crossover
from ga_plugins.utils.rng import bind_random, get_random

type TreePair = tuple[gp.PrimitiveTree, gp.PrimitiveTree]


def _cross_typed_trees(
    first: gp.PrimitiveTree, second: gp.PrimitiveTree, termpb: float | None
) -> TreePair:
    """Swap subtrees of one type in `first` and `second`, each a leaf with probability `termpb`.

    With `termpb=None`, any node qualifies. DEAP draws the type from a set that is ordered by memory
    address, so its typed crossovers are not reproducible from the seed.
    """
    generator = get_random()

    def group_nodes_by_type(tree: gp.PrimitiveTree) -> dict[type, list[int]]:
        requires_leaf = None if termpb is None else generator.random() < termpb
        indices_by_type: dict[type, list[int]] = {}
        for index in range(1, len(tree)):
            if requires_leaf is None or requires_leaf == (tree[index].arity == 0):
                indices_by_type.setdefault(tree[index].ret, []).append(index)
        return indices_by_type

    first_nodes, second_nodes = group_nodes_by_type(first), group_nodes_by_type(second)
    if common_types := [node_type for node_type in first_nodes if node_type in second_nodes]:
        node_type = generator.choice(common_types)
        first_slice = first.searchSubtree(generator.choice(first_nodes[node_type]))
        second_slice = second.searchSubtree(generator.choice(second_nodes[node_type]))
        first[first_slice], second[second_slice] = second[second_slice], first[first_slice]
    return first, second


def cross_subtrees(
    first: gp.PrimitiveTree, second: gp.PrimitiveTree, pset: gp.PrimitiveSetTyped
) -> TreePair:
    """Swap a subtree of `first` with one of `second`, respecting the types of `pset`."""
    if not isinstance(pset, gp.PrimitiveSet):
        return _cross_typed_trees(first, second, None)
    children: TreePair = bind_random(gp.cxOnePoint)(first, second)
    return children


ONE_POINT = Crossover("cxOnePoint", cross_subtrees, fits=["tree"], is_builtin=True)


def cross_leaf_biased(
    first: gp.PrimitiveTree,
    second: gp.PrimitiveTree,
    pset: gp.PrimitiveSetTyped,
    termpb: float = 0.1,
) -> TreePair:
    """Swap subtrees of `first` and `second` from `pset`, each a leaf with probability `termpb`."""
    if not isinstance(pset, gp.PrimitiveSet):
        return _cross_typed_trees(first, second, termpb)
    children: TreePair = bind_random(gp.cxOnePointLeafBiased)(first, second, termpb)
    return children


LEAF_BIASED = Crossover("cxOnePointLeafBiased", cross_leaf_biased, fits=["tree"], is_builtin=True)
