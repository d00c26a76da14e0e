"""Pickle reducers for DEAP's toolboxes and for the classes that its metaclasses create."""

import warnings
from collections.abc import Callable
from typing import Any

from deap import base, creator, gp


def _reduce_toolbox(toolbox: base.Toolbox) -> tuple[object, ...]:
    # `map` often belongs to a process pool, which cannot be pickled.
    return base.Toolbox, (), {name: item for name, item in vars(toolbox).items() if name != "map"}


def _reduce_ephemeral_class(cls: gp.MetaEphemeral) -> tuple[object, ...]:
    return _create_ephemeral_class, (cls.name, cls.func, cls.ret)


def _create_ephemeral_class(name: str, function: Callable[[], object], return_type: type) -> object:
    # DEAP warns that it cannot pickle a lambda, which cloudpickle can.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return gp.MetaEphemeral(name, function, return_type)


DEAP_REDUCERS: dict[type, Callable[[Any], object]] = {
    base.Toolbox: _reduce_toolbox,
    creator.MetaCreator: creator.MetaCreator.__reduce__,
    gp.MetaEphemeral: _reduce_ephemeral_class,
}
