"""The plugin manager of a run, with the validation that pluggy does not do."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from types import FunctionType, ModuleType

import pluggy

from ga_plugins.exceptions import PluginError, format_unknown_name
from ga_plugins.operators.specs import OperatorSpec
from ga_plugins.plugins import builtin, discovery
from ga_plugins.plugins.guards import (
    LIST_HOOKS,
    ObserverWrapperError,
    report_broken_extension,
    wrap_list_hook,
    wrap_observer,
    wrap_observer_wrapper,
)
from ga_plugins.plugins.hooks import EXTENSION_HOOKS, PROBLEM_HOOKS, ExtensionHooks, ProblemHooks
lazy from ga_plugins.algorithms.method import SearchMethod

_HOOKIMPL_ATTRIBUTE = "ga_plugins_impl"
_OBSERVER_HOOKS = ("ga_metrics", "ga_generation", "ga_finish")


class PluginManager(pluggy.PluginManager):
    """One problem, and the extensions that apply to it."""

    def __init__(self) -> None:
        super().__init__("ga_plugins")
        self._added_plugins: list[object] = []
        self.add_hookspecs(ProblemHooks)
        self.add_hookspecs(ExtensionHooks)
        self.register(builtin, builtin.__name__)

    # pluggy inspects every attribute, which would take longer than a small run does.
    def parse_hookspec_opts(
        self, module_or_class: ModuleType | type, name: str
    ) -> pluggy.HookspecOpts | None:
        if not name.startswith("ga_"):
            return None
        return super().parse_hookspec_opts(module_or_class, name)

    def register_plugin(
        self, plugin: object, name: str, is_problem: bool = False, is_installed: bool = False
    ) -> None:
        """Validate `plugin`, and register its hooks under `name`, each inside its guard.

        Problem hooks require `is_problem`. If `is_installed`, a failing list hook is only reported.
        """
        if self.has_plugin(name):
            raise PluginError(f"Two plugins are named {name!r}.")
        if any(plugin is other for other in self._added_plugins):
            raise PluginError(f"{name}: this plugin is already registered under another name.")
        hooks = ModuleType(name)
        for attribute, hook in _validate_hooks(plugin, name, is_problem).items():
            function = getattr(plugin, attribute)
            options = getattr(function, _HOOKIMPL_ATTRIBUTE)
            is_wrapper = options["wrapper"] or options["hookwrapper"]
            if hook in _OBSERVER_HOOKS:
                guard = wrap_observer_wrapper if is_wrapper else wrap_observer
                function = guard(function, name)
            elif hook in LIST_HOOKS and not is_wrapper:
                function = wrap_list_hook(function, hook, name, is_installed)
            setattr(hooks, attribute, function)
        try:
            self.register(hooks, name)
        except pluggy.PluginValidationError as error:
            raise PluginError(f"{name}: {error}") from None
        self._added_plugins.append(plugin)

    def add_extensions(self, sources: Iterable[discovery.PluginSource]) -> None:
        """Register the extensions `sources`, and each installed extension that loads."""
        for source in sources:
            plugin = _instantiate_target(source.target)
            if not discovery.get_hook_names(plugin):
                raise PluginError(f"The extension {source.name} implements no hook.")
            self.register_plugin(plugin, source.name)
        for name, entries in discovery.get_entry_points("extensions").items():
            try:
                self.register_plugin(
                    _instantiate_target(discovery.get_single_entry_point(entries).load()),
                    name,
                    is_installed=True,
                )
            except (Exception, SystemExit) as error:
                report_broken_extension(name, error)

    def get_hook_caller(self, hook: str) -> pluggy.HookCaller | None:
        """Return the caller of `hook`, or None if no plugin implements it."""
        caller: pluggy.HookCaller = getattr(self.hook, hook)
        return caller if caller.get_hookimpls() else None

    @cached_property
    def operators(self) -> list[OperatorSpec]:
        """The operators of the problem and the extensions."""
        list_operators = self.subset_hook_caller("ga_operators", [builtin])
        return [spec for specs in list_operators() for spec in specs]

    @cached_property
    def algorithms(self) -> list[type[SearchMethod]]:
        """The algorithms and optimizers of the problem and the extensions."""
        list_algorithms = self.subset_hook_caller("ga_algorithms", [builtin])
        return [cls for classes in list_algorithms() for cls in classes]

    @cached_property
    def available_operators(self) -> list[OperatorSpec]:
        """`operators`, followed by the built-in ones whose names they do not override."""
        taken = {(spec.role, spec.name) for spec in self.operators}
        builtin_specs = (x for x in builtin.ga_operators() if (x.role, x.name) not in taken)
        return [*self.operators, *builtin_specs]

    @cached_property
    def available_algorithms(self) -> dict[str, list[type[SearchMethod]]]:
        """By name, the classes of the plugins or else the built-in one."""
        plugin_classes: dict[str, list[type[SearchMethod]]] = {}
        for cls in self.algorithms:
            plugin_classes.setdefault(cls.name, []).append(cls)
        return {cls.name: [cls] for cls in builtin.ga_algorithms()} | plugin_classes

    def create_notifier(
        self, hook: str, parameter_name: str
    ) -> Callable[[object], list[object]] | None:
        """Return a function that passes its argument to the observers of `hook`, or None.

        They receive it as `parameter_name`. An observer that fails is reported and disabled.
        """
        if not (caller := self.get_hook_caller(hook)):
            return None

        def notify_observers(event: object) -> list[object]:
            try:
                return caller(**{parameter_name: event}) or []
            except ObserverWrapperError:
                return []

        return notify_observers


def _instantiate_target(target: object) -> object:
    return target() if isinstance(target, type) else target


def _get_namespace(plugin: object) -> Mapping[str, object]:
    return vars(plugin if isinstance(plugin, ModuleType) else type(plugin))


def _is_marked(value: object) -> bool:
    return isinstance(value, FunctionType) and hasattr(value, _HOOKIMPL_ATTRIBUTE)


def _validate_hooks(plugin: object, name: str, is_problem: bool) -> dict[str, str]:
    """Validate the hooks of `plugin`, and return the hook that each attribute implements."""
    hooks = {}
    marked_names = [key for key, value in _get_namespace(plugin).items() if _is_marked(value)]
    for attribute in dict.fromkeys([*discovery.get_hook_names(plugin), *marked_names]):
        function = getattr(plugin, attribute)
        hook = getattr(function, _HOOKIMPL_ATTRIBUTE, {}).get("specname") or attribute
        if hook not in PROBLEM_HOOKS + EXTENSION_HOOKS:
            raise PluginError(
                f"{name}: {format_unknown_name('hook', hook, PROBLEM_HOOKS + EXTENSION_HOOKS)}"
            )
        if not hasattr(function, _HOOKIMPL_ATTRIBUTE):
            raise PluginError(f"{name}: {attribute} lacks the decorator @ga_plugins.hookimpl.")
        if not inspect.isfunction(getattr(function, "__func__", function)):
            raise PluginError(
                f"{name}: {attribute} must be a plain function. "
                "pluggy would ignore it inside a wrapper such as lru_cache."
            )
        if hook in PROBLEM_HOOKS and not is_problem:
            raise PluginError(f"{name} is an extension, and only a problem may implement {hook}.")
        spec = getattr(ProblemHooks if hook in PROBLEM_HOOKS else ExtensionHooks, hook).__code__
        valid_names = spec.co_varnames[1 : spec.co_argcount]
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        for parameter in signature.parameters.values():
            if (
                parameter.name not in valid_names
                or parameter.kind is not parameter.POSITIONAL_OR_KEYWORD
            ):
                raise PluginError(
                    f"{name}: {attribute} cannot take `{parameter}`. "
                    f"Its valid parameters are: {', '.join(valid_names) or 'none'}."
                )
        hooks[attribute] = hook
    return hooks
