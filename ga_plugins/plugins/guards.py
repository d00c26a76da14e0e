"""Wrappers for hook implementations, so that a broken extension does not end a run."""

import inspect
import traceback
from collections.abc import Callable, Generator, Iterable
from functools import wraps
from typing import Any

from ga_plugins.exceptions import PluginError, note, truncate_repr
from ga_plugins.operators.specs import OperatorSpec
lazy from ga_plugins.algorithms.method import SearchMethod

type HookFunction = Callable[..., Any]


class ObserverWrapperError(Exception):
    """A wrapper of an observer hook has failed, and has been reported."""


def _is_operator(item: object) -> bool:
    return isinstance(item, OperatorSpec)


def _is_algorithm(item: object) -> bool:
    return isinstance(item, type) and issubclass(item, SearchMethod) and hasattr(item, "name")


LIST_HOOKS = {
    "ga_operators": (_is_operator, "Crossover, Mutation and Selection entries"),
    "ga_algorithms": (_is_algorithm, "Optimizer or Algorithm classes, each with a name"),
}
"""For each hook that returns a list, the predicate for an item and its description."""


def wrap_list_hook(
    function: HookFunction, hook: str, plugin_name: str, is_installed: bool
) -> HookFunction:
    """Wrap `function`, the `hook` of `plugin_name`, to validate the list that it returns.

    If `is_installed`, a failure is reported instead of raised.
    """
    is_valid, expected = LIST_HOOKS[hook]

    @wraps(function)
    def list_items() -> list[object]:
        try:
            return_value = function()
            items = return_value or []
            items = list(items) if isinstance(items, Iterable) else [items]
            if not all(map(is_valid, items)):
                raise PluginError(
                    f"{plugin_name}: {hook} must list {expected}, "
                    f"got {truncate_repr(return_value)}."
                )
            return items
        except Exception as error:
            if not is_installed:
                raise
            report_broken_extension(plugin_name, error)
            return []

    return list_items


def wrap_observer(function: HookFunction, plugin_name: str) -> HookFunction:
    """Wrap `function` of `plugin_name`, to report its first failure and then disable it."""
    has_failed = False

    @wraps(function)
    def call_observer(*arguments: object) -> object:
        nonlocal has_failed
        if not has_failed:
            try:
                return function(*arguments)
            except Exception:
                has_failed = True
                _report_failed_observer(plugin_name)
        return None

    return call_observer


def wrap_observer_wrapper(function: HookFunction, plugin_name: str) -> HookFunction:
    """Apply `wrap_observer` to a pluggy wrapper. The hook call in which it fails has no result."""
    if not inspect.isgeneratorfunction(function):
        raise PluginError(f"{plugin_name}: the wrapper {function.__name__} must contain `yield`.")
    has_failed = False

    @wraps(function)
    def call_observer(*arguments: object) -> Generator[None, object, object]:
        nonlocal has_failed
        if has_failed:
            return (yield)
        try:
            return (yield from function(*arguments))
        except ObserverWrapperError:  # from a wrapper inside this one
            raise
        except Exception as error:
            has_failed = True
            _report_failed_observer(plugin_name)
            raise ObserverWrapperError from error

    return call_observer


def report_broken_extension(name: str, error: BaseException) -> None:
    note(f"The extension {name} is left out. {type(error).__name__}: {error}")


def _report_failed_observer(name: str) -> None:
    note(f"{name} failed while observing, and is left out.\n{traceback.format_exc()}")
