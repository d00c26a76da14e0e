"""The mutations of `deap.gp`."""

from functools import partial

from deap import gp

from ga_plugins.genomes.tree import Tree
from ga_plugins.operators.specs import Mutation
from ga_plugins.utils.rng import bind_random

_create_spec = partial(Mutation, fits=("tree",), is_builtin=True)


def replace_subtree(
    tree: gp.PrimitiveTree, genome: Tree, min_depth: int = 0, max_depth: int = 2
) -> tuple[gp.PrimitiveTree]:
    """Replace a subtree of `tree` with a random one of `genome`, `min_depth`..`max_depth` deep."""

    def generate_subtree(pset: gp.PrimitiveSetTyped, type_: type) -> object:
        return genome.generate_subtree(gp.genFull, min_depth, max_depth, type_)

    (child,) = bind_random(gp.mutUniform)(tree, generate_subtree, genome.pset)
    return (child,)


UNIFORM = _create_spec("mutUniform", replace_subtree)


def insert_primitive(tree: gp.PrimitiveTree, pset: gp.PrimitiveSetTyped) -> tuple[gp.PrimitiveTree]:
    """Insert a primitive of `pset` above a subtree of `tree`."""
    try:
        (child,) = bind_random(gp.mutInsert)(tree, pset)
    except IndexError:  # the drawn primitive has an argument type without a terminal
        return (tree,)
    return (child,)


INSERT = _create_spec("mutInsert", insert_primitive)
NODE_REPLACEMENT = _create_spec("mutNodeReplacement", gp.mutNodeReplacement)
SHRINK = _create_spec("mutShrink", gp.mutShrink)
EPHEMERAL = _create_spec("mutEphemeral", gp.mutEphemeral, defaults={"mode": "one"})
