"""Pickle reducers for the objects that cloudpickle rejects or serializes incompletely."""

import marshal
from annotationlib import Format, ForwardRef, call_evaluate_function, get_annotations
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType, LazyImportType
from typing import Any, NoReturn, TypeAliasType

from ga_plugins.utils.modules import import_seeded

type Reduction = tuple[Callable[..., object], tuple[object, ...]]


class FailedImport:
    """Replaces a lazy import that cannot be resolved, and like it fails only when it is used."""

    def __init__(self, message: str) -> None:
        self._message = message

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise ImportError(self._message)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):  # pickle and inspect probe for these
            raise AttributeError(name)
        raise ImportError(self._message)


def reduce_type_alias(alias: TypeAliasType, is_recursive: bool) -> Reduction:
    """Reduce `alias` by value, as a worker cannot import one from a script or a notebook.

    If `is_recursive`, the value of the alias is replaced to end the recursion.
    """
    value = Any if is_recursive else call_evaluate_function(alias.evaluate_value, Format.FORWARDREF)
    return partial(TypeAliasType, type_params=alias.__type_params__), (alias.__name__, value)


def copy_with_string_annotations(function: FunctionType) -> FunctionType:
    """Return a copy of `function` whose annotations need no evaluation."""
    copy = FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
        function.__kwdefaults__,
    )
    copy.__qualname__, copy.__module__ = function.__qualname__, function.__module__
    copy.__annotations__ = get_annotations(function, format=Format.STRING)
    vars(copy).update(vars(function))
    return copy


def _reduce_code(code: CodeType) -> Reduction:
    # cloudpickle 3.1.3 replaces the file name, which a traceback needs to show the source.
    return marshal.loads, (marshal.dumps(code),)


def _reduce_forward_reference(reference: ForwardRef) -> Reduction:
    return ForwardRef, (reference.__forward_arg__,)


def _reduce_lazy_import(lazy_import: LazyImportType) -> Reduction:
    try:
        return _get_argument, (import_seeded(lazy_import.resolve),)
    except Exception as error:
        return FailedImport, (str(error),)


def _get_argument(value: object) -> object:
    return value


REDUCERS: dict[type, Callable[[Any], Reduction]] = {
    CodeType: _reduce_code,
    ForwardRef: _reduce_forward_reference,
    LazyImportType: _reduce_lazy_import,
}
