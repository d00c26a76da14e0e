"""Conversion of a plugin to a `Problem`, by setting its parameters and calling its hooks."""

import dataclasses
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from ga_plugins.core.fitness import Fitness
from ga_plugins.core.problem import Problem
from ga_plugins.core.stop import Stop
from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Genome
from ga_plugins.genomes.vector import Vector
from ga_plugins.plugins.discovery import PluginSource
from ga_plugins.plugins.fingerprint_schema import Change, Kind, compute_digest
from ga_plugins.plugins.introspection import DependencyCollector
from ga_plugins.plugins.manager import PluginManager
from ga_plugins.plugins.value_digests import VALUE_METHOD
from ga_plugins.utils.modules import FILE_MODULE_PREFIX, track_imports
from ga_plugins.utils.options import Option, build_instance, get_options
from ga_plugins.utils.rng import seed_globals

# Never add to this set. A parameter overrides a later setting of the same name, so that no release
# breaks a plugin.
RESERVED_PARAMETER_NAMES = frozenset(
    """algorithm population selection crossover mutation cxpb mutpb start generations evaluations
    seconds stagnation stop_fitness seed engine workers cluster timeout retries on_error cache out
    problem config extension extensions json help save no_save progress runs race variants
    allow_changes""".split()  # noqa: SIM905
)


def get_parameters(source: PluginSource) -> Mapping[str, Option]:
    """Return the parameters of the problem `source`, without calling a hook or loading data."""
    target = source.target
    options = get_options(target if isinstance(target, type) else type(target))
    if reserved_names := options.keys() & RESERVED_PARAMETER_NAMES:
        raise PluginError(
            f"{source.name} has a parameter named {min(reserved_names)!r}, which is reserved for a "
            "setting or a command-line option. Rename the parameter."
        )
    return options


class LoadedProblem(Problem):
    """The problem of the plugin `source`, registered in its own plugin manager.

    A relative path in `user_parameters` is relative to the directory `origin`.
    """

    def __init__(
        self, source: PluginSource, user_parameters: Mapping[str, object], origin: str
    ) -> None:
        self.source = source
        self.name = source.name
        self.user_parameters = dict(user_parameters)
        self.origin = origin
        self.options = get_parameters(source)
        self.plugin, parameters = self._instantiate_plugin()
        self.extensions: list[PluginSource] = []
        self.manager = PluginManager()
        self.manager.register_plugin(self.plugin, self.name, is_problem=True)
        get_caller = self.manager.get_hook_caller
        genome = self._call_hook("ga_individual", Genome, "a genome, such as Bits(10)")
        fitness = self._call_hook("ga_fitness", Fitness, "Minimize(f), Maximize(f) or Pareto")
        if fitness.vectorized and not isinstance(genome, Vector):
            raise PluginError(
                f"{self.name}: a vectorized fitness takes an array of genes, which "
                f"{type(genome).__name__} does not have."
            )
        mutation = summary = None
        if get_caller("ga_mutation"):
            mutation = self._call_hook("ga_mutation", object, "an operator")
            if isinstance(mutation, list | tuple | Mapping) and not mutation:
                raise PluginError(
                    f"{self.name}: ga_mutation must return at least one mutation, "
                    f"but returned {mutation!r}."
                )
        if get_caller("ga_summary"):
            summary = partial(self._call_hook, "ga_summary", Mapping, "a dict", {})
        super().__init__(
            self.name,
            genome,
            fitness,
            mutation=mutation,
            stop=self._call_hook("ga_termination", Stop, "a Stop(...)", Stop()),
            defaults=dict(self._call_hook("ga_defaults", Mapping, "a dict of settings", {})),
            # TOML has no null, and an omitted parameter would revert to its default.
            parameters={
                name: "none" if value is None and self.options[name].default is not None else value
                for name, value in parameters.items()
            },
            summary=summary,
            repair=get_caller("ga_repair"),
            improve=get_caller("ga_improve"),
            validate=get_caller("ga_validate"),
            plot=get_caller("ga_plot"),
        )
        self._load_lazy_data()
        self.working_directory = os.getcwd() if os.getcwd() != origin else None

    def _instantiate_plugin(self) -> tuple[object, dict[str, object]]:
        """Return the plugin instance, and its parameters with relative paths unchanged."""
        plugin = self.source.target
        values = {
            name: self.options[name].parse_value(value)
            for name, value in self.user_parameters.items()
        }
        if not isinstance(plugin, type):
            values = {name: getattr(plugin, name) for name in self.options} | values
        resolved = {name: _resolve_paths(value, self.origin) for name, value in values.items()}
        original_paths = {
            name: value for name, value in values.items() if resolved[name] is not value
        }
        if isinstance(plugin, type):
            plugin = build_instance(plugin, self.user_parameters, self.name, resolved)
        elif self.user_parameters or original_paths:
            plugin = dataclasses.replace(plugin, **resolved)
        return plugin, {name: getattr(plugin, name) for name in self.options} | original_paths

    def _load_lazy_data(self) -> None:
        """Evaluate cached properties and lazy imports now, under the seed of every process."""
        for name, member in inspect.getmembers_static(type(self.plugin)):
            if isinstance(member, cached_property):
                with suppress(Exception):  # it raises again if it is ever used
                    getattr(self.plugin, name)
        with track_imports(self.module):
            DependencyCollector(self.get_scoring_roots(), imports_only=True)

    def _call_hook(
        self,
        hook: str,
        expected_type: type,
        description: str,
        default: object = None,
        **arguments: object,
    ) -> Any:
        """Call `hook` with `arguments`, and require a result of `expected_type`.

        `default` replaces a missing hook or a result of None, which are errors without it.
        `description` names the expected result in messages.
        """
        caller = self.manager.get_hook_caller(hook)
        if not caller and default is None:
            raise PluginError(f"{self.name} lacks the hook {hook}, which returns {description}.")
        return_value = caller(**arguments) if caller else None
        if return_value is None and default is not None:
            return default
        if return_value is None or not isinstance(return_value, expected_type):
            raise PluginError(
                f"{self.name}: {hook} must return {description}, "
                f"but returned {truncate_repr(return_value)}."
            )
        return return_value

    def add_extensions(self, sources: Iterable[PluginSource]) -> None:
        """Register the extensions `sources` and the installed ones. A worker needs none."""
        self.extensions = list(sources)
        self.manager.add_extensions(self.extensions)
        self.metrics = self.manager.create_notifier("ga_metrics", "progress")
        self.on_generation = self.manager.create_notifier("ga_generation", "progress")
        self.on_finish = self.manager.create_notifier("ga_finish", "result")

    @property
    def module(self) -> ModuleType | None:
        plugin = self.plugin
        return plugin if isinstance(plugin, ModuleType) else inspect.getmodule(type(plugin))

    def get_absolute_paths(self) -> dict[str, object]:
        """Return the parameters that contain paths, with each path made absolute."""
        path_parameters = {}
        for name, value in self.parameters.items():
            items = value if isinstance(value, list | tuple) else [value]
            if any(isinstance(item, Path) for item in items):
                path_parameters[name] = _resolve_paths(value, self.origin)
        return path_parameters

    def get_scoring_roots(self) -> dict[str, object]:
        """Return the objects whose code and data decide which genes get which scores."""
        roots = {
            "fitness": self.fitness.function,
            "violation": self.fitness.violation,
            "equality": self.fitness.equality,
            "genome": self.genome,
            "mutation": self.mutation,
        }
        for hook in ("ga_repair", "ga_improve"):
            for implementation in getattr(self.manager.hook, hook).get_hookimpls():
                roots[hook] = implementation.function
        return roots

    def describe_objectives(self) -> str:
        """Return the directions and the flags of the fitness, as every format saves them."""
        flags = {"constrained": self.fitness.is_constrained, "noisy": self.fitness.noisy}
        return ", ".join([*self.fitness.directions, *(name for name in flags if flags[name])])

    @property
    def is_loaded_from_file(self) -> bool:
        return self.module is not None and self.module.__name__.startswith(FILE_MODULE_PREFIX)

    def get_consistency_digests(self) -> dict[str, str]:
        """Return the digests that must be equal in every process, by their description."""
        digests = {
            Change(Kind.GENOME, ""): compute_digest(repr(self.genome)),
            Change(Kind.OBJECTIVES, ""): self.describe_objectives(),
        }
        if self.is_loaded_from_file:
            for dependency in DependencyCollector(self.get_scoring_roots()).get_collections():
                digests[Change(dependency.kind, dependency.name)] = dependency.digests[VALUE_METHOD]
        return {change.describe(): digest for change, digest in digests.items()}

    def require_consistency(self, expected: dict[str, str]) -> None:
        """Raise PluginError if a digest differs from `expected`, those of the main process."""
        actual = self.get_consistency_digests()
        differing_names = [
            name for name, digest in expected.items() if actual.get(name, digest) != digest
        ]
        if differing_names:
            raise PluginError(
                f"The problem loads differently in another process: {', '.join(differing_names)}. "
                "Sort the items of each set that it iterates over, and seed its random generators."
            )

    def get_loader(self) -> Callable[[], Problem]:
        return partial(
            _load_in_worker,
            self.source,
            self.user_parameters,
            self.origin,
            self.get_consistency_digests(),
        )


def _load_in_worker(
    source: PluginSource,
    user_parameters: dict[str, object],
    origin: str,
    expected_digests: dict[str, str],
) -> Problem:
    seed_globals()
    problem = LoadedProblem(source, user_parameters, origin)
    problem.require_consistency(expected_digests)
    return problem


def _resolve_paths(value: object, origin: str) -> object:
    """Join `origin` to `value` if it is a relative path, or to each item of a list of paths."""
    if isinstance(value, Path) and not value.is_absolute():
        return Path(origin, value)
    if (type(value) is list or type(value) is tuple) and value and isinstance(value[0], Path):
        return type(value)(_resolve_paths(item, origin) for item in value)
    return value
