"""Convert DEAP individuals and their attributes to JSON types and back.

Loading imports and executes nothing: it instantiates only the classes that the toolbox creates.
The tags are part of the saved format.
"""

import math
from array import array
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from copy import deepcopy
from enum import Enum
from typing import Any

import numpy as np
from deap import base, gp

from ga_plugins.exceptions import PluginError

type Data = Any
"""JSON types, in which `{tag: content}` represents a value of any other type."""
type DeapIndividual = Any
"""An instance of a class from `creator.create`."""

JSON_SCALAR_TYPES = frozenset({type(None), bool, int, str})
CONTAINER_TYPES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}
CONTENT_TYPES = (gp.PrimitiveTree, list, array, np.ndarray, *CONTAINER_TYPES.values())
ARRAY_DTYPE_KINDS = "biufUO"


class ToolboxCodec:
    """The conversions for individuals with a fitness like `fitness`, and trees of `psets`."""

    def __init__(self, fitness: base.Fitness, psets: Iterable[gp.PrimitiveSetTyped]) -> None:
        self._fitness = deepcopy(fitness)
        self._classes: dict[str, Any] = {}
        self._accepts_new_classes = False
        self._nodes: dict[str, Any] = {}
        self._node_labels: dict[Hashable, str] = {}
        for pset in psets:
            for nodes in [*pset.primitives.values(), *pset.terminals.values()]:
                for node in nodes:
                    self._register_node(node)

    def _register_node(self, node: Any) -> None:
        signature = _get_node_signature(node)
        if signature not in self._node_labels:
            label = signature[0]
            while label in self._nodes:  # the same name with other types
                label += "'"
            self._node_labels[signature], self._nodes[label] = label, node

    def register_classes(self, value: object) -> None:
        """Allow the classes of `value` and of all that it contains."""
        self._accepts_new_classes = True
        self.dump_value(value)
        self._accepts_new_classes = False

    def create_fitness(self, wvalues: Iterable[float] = ()) -> base.Fitness:
        """Return an instance of the toolbox's fitness class with `wvalues`."""
        fitness = deepcopy(self._fitness)
        fitness.wvalues = tuple(wvalues)
        return fitness

    def dump_individual(self, individual: DeapIndividual) -> Data:
        """Return the class name, the content and the attributes of `individual`, but no fitness."""
        attributes = {name: value for name, value in vars(individual).items() if name != "fitness"}
        return self._dump_instance(individual, attributes)

    def load_individual(self, data: Data) -> DeapIndividual:
        """Return a new individual from `data`, with an invalid fitness."""
        individual = self._load_instance(*data)
        individual.fitness = self.create_fitness()
        return individual

    def dump_value(self, value: Any) -> Data:
        """Return `value` in JSON types, or raise `PluginError` if its type has no such form."""
        value_type = type(value)
        if value_type in JSON_SCALAR_TYPES:
            return value
        if value_type is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if value_type in CONTENT_TYPES:
            return self._dump_content(value)
        if isinstance(value, np.generic):
            return {"scalar": self._dump_ndarray(np.asarray(value))}
        if isinstance(value, base.Fitness):
            return {"fitness": self._dump_items(list(value.wvalues))}
        if isinstance(value, Enum):
            return {"enum": [self._get_class_name(value_type), self.dump_value(value.value)]}
        return {"instance": self._dump_instance(value, getattr(value, "__dict__", {}))}

    def _dump_instance(self, instance: object, attributes: Mapping[str, object]) -> Data:
        class_name = self._get_class_name(type(instance))
        attribute_data = {name: self.dump_value(value) for name, value in attributes.items()}
        return [class_name, self._dump_content(instance), attribute_data]

    def _get_class_name(self, cls: type) -> str:
        name = cls.__name__
        if name not in self._classes:
            if not _is_data_class(cls):
                raise PluginError(
                    f"The toolbox holds a {name} in an individual or a strategy, which cannot be "
                    "saved as data. Use numbers, text, containers, arrays and trees, or objects "
                    "whose attributes are those."
                )
            if not self._accepts_new_classes:
                raise PluginError(
                    f"The toolbox created a {name}, but only the classes that occur in its initial "
                    f"individuals can be saved: {', '.join(self._classes)}."
                )
            self._classes[name] = cls
        return name

    def _dump_content(self, value: object) -> Data:
        """Return the items of the container `value`, or None if it is no container."""
        if isinstance(value, gp.PrimitiveTree):
            return {"tree": list(map(self._dump_node, value))}
        if isinstance(value, list):
            return self._dump_items(value)
        if isinstance(value, array):
            return {"array": [value.typecode, self._dump_items(value.tolist())]}
        if isinstance(value, np.ndarray):
            return {"ndarray": self._dump_ndarray(value)}
        for tag, container_type in CONTAINER_TYPES.items():
            if isinstance(value, container_type):
                items = map(list, value.items()) if tag == "dict" else value
                return {tag: self._dump_items(list(items))}
        return None

    def _dump_items(self, items: list[Any]) -> Data:
        item_types = set(map(type, items))
        if item_types <= JSON_SCALAR_TYPES or (item_types == {float} and math.isfinite(sum(items))):
            return list(items)
        if len(item_types) == 1 and isinstance(items[0], np.number):
            return {"scalars": self._dump_ndarray(np.array(items))}
        return list(map(self.dump_value, items))

    def _dump_ndarray(self, value: np.ndarray) -> Data:
        if value.dtype.kind not in ARRAY_DTYPE_KINDS or value.dtype.type is np.longdouble:
            raise PluginError(f"The toolbox holds the dtype {value.dtype}, which cannot be saved.")
        is_fortran = value.flags.fnc  # The layout affects the rounding of matrix products.
        items = self._dump_items(value.ravel().tolist())
        return [value.dtype.str, list(value.shape), is_fortran, items]

    def _dump_node(self, node: Any) -> Data:
        is_ephemeral = isinstance(type(node), gp.MetaEphemeral)
        label = self._node_labels.get(_get_node_signature(type(node) if is_ephemeral else node))
        if label is not None:
            return [label, self.dump_value(node.value)] if is_ephemeral else label
        if type(node) is gp.Terminal and node.conv_fct is repr and node.ret is object:
            return [None, self.dump_value(node.value)]
        raise PluginError(
            f"The tree node {node.name} is in no primitive set of the toolbox. Register the set as "
            'an argument, as in toolbox.register("expr", gp.genFull, pset=pset, ...).'
        )

    def load_value(self, data: Data) -> Any:
        """Return the value that `dump_value` converted to `data`."""
        if isinstance(data, list):
            is_flat = {list, dict}.isdisjoint(map(type, data))
            return list(data) if is_flat else list(map(self.load_value, data))
        if not isinstance(data, dict):
            return data
        [(tag, content)] = data.items()
        match tag:
            case "float":
                return float(content)
            case "tree":
                return gp.PrimitiveTree(map(self._load_node, content))
            case "array":
                return array(content[0], self.load_value(content[1]))
            case "ndarray":
                return self._load_ndarray(*content)
            case "scalar":
                return self._load_ndarray(*content)[()]
            case "scalars":
                return list(self._load_ndarray(*content))
            case "fitness":
                return self.create_fitness(self.load_value(content))
            case "enum":
                return _get_entry(self._classes, content[0], "class")(self.load_value(content[1]))
            case "instance":
                return self._load_instance(*content)
        return _get_entry(CONTAINER_TYPES, tag, "container")(self.load_value(content))

    def _load_instance(self, class_name: str, content: Data, attributes: dict[str, Data]) -> Any:
        cls = _get_entry(self._classes, class_name, "class")
        if issubclass(cls, set):  # The order of insertion affects the order of iteration.
            content = content["set"]
        instance = create_instance(cls, self.load_value(content))
        for name, data in attributes.items():
            vars(instance)[name] = self.load_value(data)
        return instance

    def _load_ndarray(self, dtype: str, shape: list[int], is_fortran: bool, items: Data) -> Any:
        values = np.fromiter(self.load_value(items), dtype).reshape(shape)
        return np.asfortranarray(values) if is_fortran else values

    def _load_node(self, data: Data) -> object:
        if isinstance(data, str):
            return _get_entry(self._nodes, data, "tree node")
        label, value = data[0], self.load_value(data[1])
        if label is None:
            return gp.Terminal(value, False, object)
        # Calling the class would draw a new value.
        constant = object.__new__(_get_entry(self._nodes, label, "ephemeral constant"))
        constant.value = value
        return constant


def create_instance(cls: Any, content: Any) -> Any:
    """Return an instance of `cls` with the items of `content`, without calling its constructor."""
    if issubclass(cls, np.ndarray):
        return content.view(cls)
    if issubclass(cls, array):
        return array.__new__(cls, content.typecode, content)
    container_type: Any
    for container_type in (tuple, frozenset):
        if issubclass(cls, container_type):
            return container_type.__new__(cls, content)
    for container_type in (list, set, dict):
        if issubclass(cls, container_type):
            instance = container_type.__new__(cls)
            container_type.__init__(instance, content)
            return instance
    return object.__new__(cls)


def _is_data_class(cls: type) -> bool:
    """Return whether the items and the `__dict__` of an instance of `cls` are all its state."""
    if issubclass(cls, Enum):
        return True
    has_slots = any(vars(parent).get("__slots__") for parent in cls.__mro__)
    if has_slots or issubclass(cls, OrderedDict | defaultdict):
        return False
    return issubclass(cls, CONTENT_TYPES) or cls.__new__ is object.__new__


def _get_node_signature(node: Any) -> tuple[str, type, object]:
    """Return the text, the return type and the argument types of `node`, or an ephemeral class."""
    if isinstance(node, gp.Primitive):
        return node.name, node.ret, tuple(node.args)
    if isinstance(node, gp.MetaEphemeral):
        return node.name, node.ret, None
    return node.format(), node.ret, ()


def _get_entry(entries: Mapping[str, Any], name: str, description: str) -> Any:
    if name not in entries:
        raise ValueError(f"the toolbox has no {description} named {name!r}")
    return entries[name]
