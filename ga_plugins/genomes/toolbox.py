"""The genome of a DEAP toolbox."""

import math
from array import array
from collections.abc import Iterator, Sized
from copy import deepcopy
from typing import Any

import numpy as np
from deap import base, gp

from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Genes, Genome, Individual
from ga_plugins.genomes.toolbox_codec import Data, DeapIndividual, ToolboxCodec, create_instance
from ga_plugins.genomes.toolbox_inference import find_primitive_sets, get_items, infer_genome
from ga_plugins.utils import rng

SAMPLE_COUNT = 30
OPERATOR_ALIASES = {"crossover": "mate", "mutation": "mutate", "selection": "select"}
DEFAULT_RATES = {"cxpb": 0.5, "mutpb": 0.2}  # those of DEAP's examples


class ToolboxGenome(Genome, builtin=True):
    """The individuals of `toolbox`. The solution is a new instance of its individual class.

    The only gene is the individual as data, which is replaced and never modified.
    """

    def __init__(self, toolbox: base.Toolbox) -> None:
        self.toolbox = toolbox
        if not (hasattr(toolbox, "individual") or self.has_strategy):
            raise PluginError(
                "A toolbox must register individual, or generate and update, got only "
                f"{', '.join(vars(toolbox))}. Register them outside the script's main()."
            )
        with rng.preserve_random_state():
            rng.seed_globals()
            samples = [self._create_individual() for _ in range(SAMPLE_COUNT)]
            self.weights = _get_weights(samples[0])
            psets = find_primitive_sets(toolbox)
            self.codec = ToolboxCodec(samples[0].fitness, psets)
            self.codec.register_classes(samples)
            if self.has_strategy:
                generate = deepcopy(toolbox.generate)
                self.codec.register_classes([generate(), get_strategy_state(generate)])
        self.individual_class = type(samples[0])
        self.inferred_genome = infer_genome(toolbox, samples, psets)
        if isinstance(samples[0], gp.PrimitiveTree):
            self.kind = "tree"  # type: ignore[misc]
        self._template = self.codec.dump_individual(samples[0])
        self.attribute_names = set(vars(samples[0]))
        lengths = [len(sample) for sample in samples if isinstance(sample, Sized)]
        self._size = max([1, *lengths])
        self._ordered_class: type | None = None
        if isinstance(samples[0], set):
            cls = self.individual_class
            members = {"__iter__": _iter_in_saved_order}
            self._ordered_class = type.__new__(type(cls), cls.__name__, (cls,), members)

    @property
    def has_strategy(self) -> bool:
        """Whether the toolbox has the functions that `eaGenerateUpdate` calls."""
        return hasattr(self.toolbox, "generate") and hasattr(self.toolbox, "update")

    def _create_individual(self) -> DeapIndividual:
        if hasattr(self.toolbox, "individual"):
            return self.toolbox.individual()
        return deepcopy(self.toolbox.generate)()[0]

    def sample(self) -> Genes:
        return self.convert_to_genes(self._create_individual())

    def convert_to_genes(self, individual: DeapIndividual) -> Genes:
        """Return the genes that hold `individual` and its attributes."""
        return [self.codec.dump_individual(individual)]

    def is_individual(self, value: object) -> bool:
        """Return whether `value` has the individual class, which a reloaded script redefines."""
        return type(value).__name__ == self.individual_class.__name__

    def decode(self, genes: Genes) -> DeapIndividual:
        individual = self.codec.load_individual(genes[0])
        if self._ordered_class:
            items = self.codec.load_value(genes[0][1]["set"])
            individual.fitness.item_ranks = {item: rank for rank, item in enumerate(items)}
        return individual

    def encode(self, value: Any) -> Genes:
        """Accept an individual, or its items, which get the attributes of a sampled individual."""
        if not issubclass(self.individual_class, list | array | np.ndarray | set):
            raise TypeError("it requires individuals that are lists, arrays, sets or trees")
        if self.is_individual(value):
            return self.convert_to_genes(value)
        items = self.inferred_genome.encode(value) if self.kind == "tree" else list(value)
        return self.convert_to_genes(self.replace_items(self.decode([self._template]), items))

    def replace_items(self, individual: DeapIndividual, items: Genes) -> DeapIndividual:
        """Return an individual with `items`, and the item type and attributes of `individual`."""
        content: object = items
        if isinstance(individual, np.ndarray):
            content = np.array(items, individual.dtype)
        elif isinstance(individual, array):
            content = array(individual.typecode, items)
        elif len(item_types := set(map(type, individual))) == 1:
            [item_type] = item_types
            if issubclass(item_type, bool | np.generic):
                content = list(map(item_type, items))
        replacement = create_instance(self.individual_class, content)
        vars(replacement).update(vars(individual))
        return replacement

    def convert_to_inferred_genes(self, individual: DeapIndividual) -> Genes:
        """Return `individual` as genes of `inferred_genome`. Raise ValueError if it is invalid."""
        genome = self.inferred_genome
        if self.kind == "tree":
            return gp.PrimitiveTree(individual)  # type: ignore[no-any-return]
        try:
            genes: Genes = genome.copy(genome.encode(get_items(individual)))
        except TypeError as error:
            raise ValueError(str(error)) from None
        if fault := genome.fault(genes):
            raise ValueError(fault)
        return genes

    def evaluate_individual(self, evaluate: Any, individual: DeapIndividual) -> object:
        """Return `evaluate(individual)`, and raise `PluginError` if that modifies `individual`."""
        if evaluate is None:
            raise PluginError(
                "The toolbox must register evaluate, unless a Search tells the scores."
            )
        expected_data = self.codec.dump_individual(individual)
        attribute_names = set(vars(individual))
        individual_class = type(individual)
        if self._ordered_class:
            individual.__class__ = self._ordered_class
        return_value = evaluate(individual)
        if self._ordered_class:
            individual.__class__ = individual_class
        for name in vars(individual).keys() - attribute_names:
            if not hasattr(individual_class, name):  # An operator that reads it fails visibly.
                delattr(individual, name)
        if self.codec.dump_individual(individual) != expected_data:
            raise PluginError(
                "toolbox.evaluate modified the items or attributes of its individual, and a worker "
                "or a resumed run would lose that change. Modify a copy, or move the change to "
                "individual, mate and mutate with toolbox.decorate."
            )
        return return_value

    def copy(self, genes: Genes) -> Individual:
        return Individual(genes)

    def dump(self, genes: Genes) -> Data:
        return genes[0]

    def load(self, data: Data) -> Genes:
        return [data]

    def fault(self, genes: Genes) -> str | None:
        try:
            self.codec.load_individual(genes[0])
        except ValueError as error:  # The toolbox has changed since `genes` were saved.
            return str(error)
        return None

    def get_key_data(self, genes: Genes) -> object:
        class_name, content, attributes = genes[0]
        if self._ordered_class:
            content = self.codec.dump_value(sorted(self.codec.load_value(content), key=repr))
        return [class_name, content, attributes]

    def get_operator_names(self) -> dict[str, str]:
        """Return the name of the toolbox's operator for each role that it has one for."""
        return {
            role: alias for role, alias in OPERATOR_ALIASES.items() if hasattr(self.toolbox, alias)
        }

    def defaults(self) -> dict[str, object]:
        return {**self.get_operator_names(), **DEFAULT_RATES}

    @property
    def size(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"Toolbox({self.individual_class.__name__}, weights={self.weights})"


def get_strategy(function: object) -> object:
    """Return the object whose method the toolbox has registered as `function`, or None."""
    return getattr(getattr(function, "func", function), "__self__", None)


def get_strategy_state(function: object) -> dict[str, object]:
    """Return the data attributes of `get_strategy(function)`."""
    attributes = getattr(get_strategy(function), "__dict__", {})
    return {name: value for name, value in attributes.items() if not callable(value)}


def _get_weights(individual: DeapIndividual) -> tuple[float, ...]:
    fitness = getattr(individual, "fitness", None)
    if not isinstance(fitness, base.Fitness):
        raise PluginError(
            "An individual of the toolbox must have a deap.base.Fitness as its attribute fitness, "
            f"got {truncate_repr(individual)} with fitness={truncate_repr(fitness)}."
        )
    weights = tuple(map(float, fitness.weights))
    if not weights or not all(weight and math.isfinite(weight) for weight in weights):
        raise PluginError(f"The fitness weights must be finite and not 0, got weights={weights}.")
    return weights


def _iter_in_saved_order(individual: DeapIndividual) -> Iterator[object]:
    """Iterate over a set as its operator left it. A copy's order would round a sum differently."""
    ranks = getattr(individual.fitness, "item_ranks", {})
    return iter(sorted(set.__iter__(individual), key=lambda item: ranks.get(item, len(ranks))))
