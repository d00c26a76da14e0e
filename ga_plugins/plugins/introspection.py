"""The functions and variables that a problem's scores depend on, found by following their uses.

Only what a function uses counts: if it reads `config["shift"]`, then `config["budget"]` does not.
What it writes, such as a counter or a cache, is its output and does not count either.
"""

import inspect
import os
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from types import (
    CellType,
    FunctionType,
    LazyImportType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

from ga_plugins.plugins.array_digests import compute_partial_digests
from ga_plugins.plugins.bytecode import (
    BYTECODE_METHOD,
    Access,
    Import,
    Mode,
    Step,
    compute_bytecode_digest,
    find_accesses,
)
from ga_plugins.plugins.fingerprint_schema import Dependency, Kind, compute_digest
from ga_plugins.plugins.source_files import find_import_root
from ga_plugins.plugins.syntax import SYNTAX_METHOD, compute_source_digest
from ga_plugins.plugins.value_digests import (
    SCALAR_TYPES,
    VALUE_METHOD,
    ValueDigest,
    ValueDigester,
    get_attributes,
    get_record_fields,
    is_record,
    is_resource,
    is_user_code,
)
from ga_plugins.utils.modules import FILE_MODULE_PREFIX, get_system_directories, import_seeded

# Within these limits each item and attribute is a dependency of its own, so that a counter does
# not hide an edit of the value beside it. Beyond them a value has one digest.
_MAX_SPLIT_DEPTH = 4
_MAX_SPLIT_LENGTH = 16
_MAX_PATH_DEPTH = 8
_ACCUMULATING_METHODS = {"append", "appendleft", "extend", "add", "setdefault", "clear"}
_READ_ALL = Access()
_MISSING = object()


@dataclass(frozen=True)
class _Location:
    """Where a value was found."""

    key: str
    name: str
    bindings: tuple[Hashable, ...] = ()
    """The identities of the variable, attributes and items that lead here."""
    is_in_container: bool = False

    def get_child(self, owner: object, step: Step) -> _Location:
        suffix = f"[{step.key!r}]" if step.is_item else f".{step.key}"
        bindings = (*self.bindings, (id(owner), step))
        is_in_container = self.is_in_container or step.is_item
        return _Location(self.key + suffix, self.name + suffix, bindings, is_in_container)


type _Argument = tuple[_Location, object]


class DependencyCollector:
    """Find the dependencies of `roots`, and import the modules that they import lazily.

    With `imports_only`, no data is digested and the dependencies are incomplete.
    """

    def __init__(self, roots: Mapping[str, object], imports_only: bool = False) -> None:
        self._functions: dict[str, tuple[_Location, FunctionType]] = {}
        self._values: dict[str, tuple[_Location, object, ValueDigest]] = {}
        self._assigned_bindings: set[Hashable] = set()
        self._mutated_ids: set[int] = set()
        self._written_indices: dict[int, list[Hashable]] = defaultdict(list)
        self._environment_names: set[str] = set()
        self._visited: set[tuple[str, Access]] = set()
        self._first_keys: dict[int, tuple[object, str]] = {}
        self._key_counts = Counter[str]()
        self._first_namespace: dict[str, object] | None = None
        self._digested_key = ""
        self._digester = ValueDigester(self._add_contained_code, skip_data=imports_only)
        self._queue: deque[tuple[_Location, object, Access]] = deque()
        for name, root in roots.items():
            if root is not None:
                self._add_root(_Location(name, name), root)
            while self._queue:
                self._visit_access(*self._queue.popleft())

    def get_dependencies(self) -> list[Dependency]:
        """Return each function and variable that is used and is not modified."""
        dependencies = []
        for key, (location, function) in self._functions.items():
            if self._assigned_bindings.isdisjoint(location.bindings):
                code = function.__code__
                digests = {BYTECODE_METHOD: compute_bytecode_digest(code)}
                if source_digest := compute_source_digest(code):
                    digests[SYNTAX_METHOD] = source_digest
                name = location.name if code.co_name == "<lambda>" else code.co_name
                dependencies.append(Dependency(Kind.FUNCTION, key, name, digests))
        versions = compute_digest(str(sorted(self._digester.package_versions)))
        for location, digest in self._get_input_values():
            dependencies.append(_create_variable(location, VALUE_METHOD, digest.value))
            if digest.library_state:
                location = replace(location, key=f"{location.key}#state")
                method = f"state-{versions}"
                dependencies.append(_create_variable(location, method, digest.library_state))
        return [*dependencies, *self._get_array_parts(), *self.get_environment_variables()]

    def _get_array_parts(self) -> list[Dependency]:
        return [
            _create_variable(replace(location, key=location.key + suffix), VALUE_METHOD, digest)
            for location, value, _ in self._values.values()
            if type(value) is np.ndarray and self._assigned_bindings.isdisjoint(location.bindings)
            for suffix, digest in compute_partial_digests(
                value, self._written_indices[id(value)]
            ).items()
        ]

    def get_environment_variables(self) -> list[Dependency]:
        """Return a digest of each environment variable that is read by a literal name."""
        return [
            Dependency(
                Kind.ENVIRONMENT, name, name, {VALUE_METHOD: compute_digest(ascii(os.getenv(name)))}
            )
            for name in sorted(self._environment_names)
        ]

    def get_collections(self) -> list[Dependency]:
        """Return only the containers and arrays: a single number may well be a process id."""
        return [
            _create_variable(location, VALUE_METHOD, digest.value)
            for location, digest in self._get_input_values()
            if digest.is_collection or location.is_in_container
        ]

    def _get_input_values(self) -> list[tuple[_Location, ValueDigest]]:
        return [
            (location, digest)
            for location, value, digest in self._values.values()
            if id(value) not in self._mutated_ids
            and self._assigned_bindings.isdisjoint(location.bindings)
        ]

    def _add_root(self, location: _Location, root: object) -> None:
        if location.key == "genome":  # it has a digest of its own, and may hold caches
            self._digested_key = location.key
            self._digester.hash_value(root)
        elif is_record(root) and callable(root):
            self._record_value(location, root, ValueDigest("callable object"))
            self._enqueue_value(location, root, Access((Step("__call__"),)))
        else:
            self._enqueue_value(location, root)

    def _enqueue_value(
        self, location: _Location, value: object, access: Access = _READ_ALL
    ) -> None:
        if (location.key, access) not in self._visited:
            self._visited.add((location.key, access))
            self._queue.append((location, value, access))

    def _visit_access(self, location: _Location, value: object, access: Access) -> None:
        if access.is_printed and type(value) in SCALAR_TYPES:
            return
        if name := _find_environment_name(value, access):
            self._environment_names.add(name)
        if access.path:
            if len(location.bindings) > _MAX_PATH_DEPTH or not self._resolve_access(
                location, value, access
            ):
                self._mark_if_modified(value, access)
                self._enqueue_value(location, value)
        elif access.mode is Mode.ASSIGN:
            self._assigned_bindings.update(location.bindings[-1:])
        elif access.mode is Mode.MUTATE:
            self._mark_if_modified(value, access)
            self._enqueue_value(location, value)
        else:
            self._visit_value(location, value)

    def _mark_if_modified(self, value: object, access: Access) -> None:
        if type(value) in SCALAR_TYPES or isinstance(value, ModuleType):
            return
        is_container = isinstance(value, list | dict | set | deque)
        accumulates = access.path and access.path[0].key in _ACCUMULATING_METHODS
        if access.mode is not Mode.READ or (is_container and accumulates):
            self._mutated_ids.add(id(value))
            item_index = access.path[0].key if access.path and access.path[0].is_item else None
            self._written_indices[id(value)].append(item_index if access.path else access.operand)

    def _resolve_access(self, location: _Location, value: Any, access: Access) -> bool:
        """Visit the part of `value` that `access` selects. Return False if it needs all of it."""
        step, remainder = access.path[0], access._replace(path=access.path[1:])
        if type(value) in (dict, frozendict) and step == Step("get") and remainder.path:
            location = location.get_child(value, remainder.path[0])
            self._enqueue_value(location, value.get(remainder.path[0].key))
            return True
        if step.is_item:
            return self._resolve_item(location.get_child(value, step), value, step.key, remainder)
        if isinstance(value, ModuleType):
            return self._resolve_module(location, value, str(step.key), remainder)
        if is_resource(value):
            return False
        return self._resolve_attribute(location, value, step, remainder)

    def _resolve_item(
        self, child: _Location, container: Any, key: str | int, remainder: Access
    ) -> bool:
        if type(container) not in (dict, frozendict, list, tuple):
            return False
        if remainder == Access(mode=Mode.ASSIGN) and isinstance(container, dict):
            self._mutated_ids.add(id(container))  # it may gain the key
        with suppress(LookupError, TypeError):
            self._enqueue_value(child, container[key], remainder)
        return True

    def _resolve_module(
        self, location: _Location, module: ModuleType, name: str, remainder: Access
    ) -> bool:
        namespace = vars(module)
        if name not in namespace or type(namespace[name]) is LazyImportType:
            _try_import(partial(getattr, module, name))
        if is_user_code(module):
            self._add_global(namespace, name, remainder, f"{location.name}.{name}")
            return True
        if environment_name := _find_environment_name(namespace.get(name), remainder):
            self._environment_names.add(environment_name)
        if remainder.path and isinstance(submodule := namespace.get(name), ModuleType):
            self._enqueue_value(location.get_child(module, Step(name)), submodule, remainder)
        return False

    def _resolve_attribute(
        self, location: _Location, value: object, step: Step, remainder: Access
    ) -> bool:
        child = location.get_child(value, step)
        if remainder == Access(mode=Mode.ASSIGN):
            self._assigned_bindings.add(child.bindings[-1])
            return True
        name = str(step.key)
        is_class = isinstance(value, type)
        if is_class and not is_user_code(value):
            return False
        member = inspect.getattr_static(value, name, _MISSING)
        is_instance_attribute = not is_class and get_attributes(value).get(name, _MISSING) is member
        if member is _MISSING:
            return False
        if is_instance_attribute or not hasattr(type(member), "__get__"):
            self._enqueue_value(child, member, remainder)
        elif not is_class and _is_field_descriptor(member):
            self._enqueue_value(child, getattr(value, name, None), remainder)
        elif isinstance(member, staticmethod):
            self._enqueue_value(child, member.__func__)
        elif isinstance(member, classmethod):
            owner = value if isinstance(value, type) else type(value)
            self._visit_call(child, member.__func__, [(self._locate_class(owner), owner)], {})
        elif is_class:
            self._enqueue_value(child, member)
        elif is_user_code(method := _get_method(member)):
            self._visit_call(child, method, [(location, value)], {})
        else:
            return False
        return True

    def _visit_value(self, location: _Location, value: object) -> None:
        if isinstance(value, MethodType):
            instance = _Location(f"{location.key}.__self__", "self", location.bindings)
            self._visit_call(location, value.__func__, [(instance, value.__self__)], {})
        elif isinstance(value, partial):
            self._visit_partial(location, value)
        elif isinstance(value, FunctionType) and is_user_code(value):
            self._visit_call(location, value, [], {})
        elif isinstance(value, type) and is_user_code(value):
            self._visit_class(location, value)
        elif isinstance(value, ModuleType) and is_user_code(value):
            for name in list(vars(value)):
                self._add_global(vars(value), name, _READ_ALL, f"{location.name}.{name}")
        elif not self._split_value(location, value):
            self._digested_key = location.key
            self._record_value(location, value, self._digester.hash_value(value))

    def _split_value(self, location: _Location, value: Any) -> bool:
        """Visit the items or attributes of `value` one by one, if it has few."""
        if len(location.bindings) > _MAX_SPLIT_DEPTH:
            return False
        if is_record(value):
            if self._get_first_key(value, location.key) != location.key:
                return False
            self._enqueue_value(location.get_child(value, Step("__class__")), type(value))
            self._digested_key = location.key
            self._digester.search_inherited_attributes(value)
            parts = {Step(name): item for name, item in get_record_fields(value).items()}
            digest = ValueDigest("record")
        elif _is_small_container(value):
            items = value.items() if isinstance(value, Mapping) else enumerate(value)
            parts = {Step(key, is_item=True): item for key, item in items}
            keys = sorted(repr(step.key) for step in parts)
            digest = ValueDigest(compute_digest(str(keys)), is_collection=True)
        else:
            return False
        self._record_value(location, value, digest)
        for step, part in parts.items():
            self._enqueue_value(location.get_child(value, step), part)
        return True

    def _visit_partial(self, location: _Location, value: partial[object]) -> None:
        def locate_argument(name: str) -> _Location:
            return _Location(f"{location.key}({name})", name, location.bindings)

        positional = [
            (replace(locate_argument(str(index)), name=f"{location.name}.args[{index}]"), argument)
            for index, argument in enumerate(value.args)
        ]
        keywords = {name: (locate_argument(name), item) for name, item in value.keywords.items()}
        signature = ValueDigest(compute_digest(str([len(positional), sorted(keywords)])))
        self._record_value(location, value, signature)
        function_location = replace(location, key=f"{location.key}.func")
        self._visit_call(function_location, value.func, positional, keywords)

    def _visit_call(
        self,
        location: _Location,
        function: object,
        positional: Sequence[_Argument],
        keywords: Mapping[str, _Argument],
    ) -> None:
        """Visit `function`, and the parts that it uses of the arguments bound to it."""
        if not isinstance(function, FunctionType) or not is_user_code(function):
            self._enqueue_value(location, function)
            for argument in [*positional, *keywords.values()]:
                self._enqueue_value(*argument)
            return
        self._visit_function(location, function)
        code = function.__code__
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        uses = find_accesses(code).locals
        for index, argument in enumerate(positional):
            is_named = index < code.co_argcount
            for access in uses.get(parameters[index], []) if is_named else [_READ_ALL]:
                self._enqueue_value(*argument, access)
        for name, argument in keywords.items():
            for access in uses.get(name, []) if name in parameters else [_READ_ALL]:
                self._enqueue_value(*argument, access)

    def _visit_function(self, location: _Location, function: FunctionType) -> None:
        self._functions[location.key] = location, function
        self._record_value(location, function, ValueDigest("user function"))
        if self._get_first_key(function, location.key) != location.key:
            return
        if self._first_namespace is None:
            self._first_namespace = function.__globals__
        code = function.__code__
        accesses = find_accesses(code)
        for name, uses in accesses.globals.items():
            for access in uses:
                self._add_global(function.__globals__, name, access, name)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._add_cell(f"{location.key}<{name}>", name, cell, accesses.locals.get(name, []))
        names = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(names, reversed(function.__defaults__ or ()), strict=False))
        for name, default in (defaults | (function.__kwdefaults__ or {})).items():
            default_location = _Location(f"{location.key}({name}=)", name, ((id(function), name),))
            for access in accesses.locals.get(name, []):
                self._enqueue_value(default_location, default, access)
        for statement in accesses.imports:
            self._add_import(function.__globals__, statement)

    def _visit_class(self, location: _Location, cls: type) -> None:
        self._record_value(location, cls, ValueDigest(compute_digest(cls.__name__)))
        class_location = self._locate_class(cls)
        override_counts = Counter[str]()
        for base in filter(is_user_code, cls.__mro__):
            for name, member in list(vars(base).items()):
                if _is_behavior(name, member):
                    child = class_location.get_child(base, Step(name))
                    self._enqueue_value(
                        replace(child, key=f"{child.key}#{override_counts[name]}"), member
                    )
                    override_counts[name] += 1

    def _locate_class(self, cls: type) -> _Location:
        if id(cls) not in self._first_keys:
            self._get_first_key(cls, self._create_unique_key(f"class {cls.__name__}"))
        return _Location(self._first_keys[id(cls)][1], cls.__name__)

    def _add_global(
        self, namespace: dict[str, Any], name: str, access: Access, display_name: str
    ) -> None:
        binding = id(namespace), name
        if access == Access(mode=Mode.ASSIGN):
            self._assigned_bindings.add(binding)
            return
        if name not in namespace or _is_special_name(name):
            return
        if type(namespace[name]) is LazyImportType:
            if (resolved := _try_import(namespace[name].resolve)) is _MISSING:
                return
            namespace[name] = resolved  # as the first use of the name would
        # The name of a script's or a plugin's module depends on how and where it is loaded.
        module_name = str(namespace.get("__name__"))
        if namespace is self._first_namespace:
            module_name = ""
        elif module_name.startswith(FILE_MODULE_PREFIX):
            module_name = module_name.rpartition("/")[2]
        location = _Location(f"{module_name}:{name}", display_name, (binding,))
        self._enqueue_value(location, namespace[name], access)

    def _add_cell(self, key: str, name: str, cell: CellType, accesses: list[Access]) -> None:
        location = _Location(self._get_first_key(cell, key), name, (id(cell),))
        with suppress(ValueError):  # not yet assigned
            for access in accesses:
                self._enqueue_value(location, cell.cell_contents, access)

    def _add_import(self, namespace: dict[str, object], statement: Import) -> None:
        name, from_names, level, accesses = statement
        if level == 0 and name != os.__name__ and not _is_user_package(name.partition(".")[0]):
            return
        module = _try_import(partial(__import__, name, namespace, None, from_names, level))
        if isinstance(module, ModuleType):
            location = _Location(f"import {module.__name__}", module.__name__)
            for access in accesses:
                self._enqueue_value(location, module, access)

    def _add_contained_code(self, value: FunctionType | type | ModuleType) -> None:
        """Visit a function, class or module that is inside a value with a single digest."""
        key = self._create_unique_key(f"{self._digested_key}/{value.__name__}")
        self._enqueue_value(_Location(key, value.__name__), value)

    def _record_value(self, location: _Location, value: object, digest: ValueDigest) -> None:
        self._values[location.key] = location, value, digest

    def _create_unique_key(self, prefix: str) -> str:
        self._key_counts[prefix] += 1
        return f"{prefix}#{self._key_counts[prefix]}"

    def _get_first_key(self, value: object, key: str) -> str:
        """Return the key under which `value` was first seen, which is `key` if that is now."""
        return self._first_keys.setdefault(id(value), (value, key))[1]


def _create_variable(location: _Location, method: str, digest: str) -> Dependency:
    return Dependency(Kind.VARIABLE, location.key, location.name, {method: digest})


def _find_environment_name(value: object, access: Access) -> str | None:
    """Return the name of the environment variable that `access` reads through `value`, if any."""
    if value is os.getenv and isinstance(access.operand, str):
        return access.operand
    if value is os.environ and access.mode is Mode.READ:
        return next((str(step.key) for step in access.path if step.is_item), None)
    return None


def _try_import(import_function: Callable[[], object]) -> object:
    try:
        return import_seeded(import_function)
    except Exception:  # it raises again if the fitness ever needs the module
        return _MISSING


def _is_user_package(name: str) -> bool:
    if name in sys.modules:
        return is_user_code(sys.modules[name])
    root = find_import_root(name)
    return root is not None and not str(root / name).startswith(get_system_directories())


def _is_small_container(value: Any) -> bool:
    if type(value) not in (dict, frozendict, list, tuple) or len(value) > _MAX_SPLIT_LENGTH:
        return False
    if isinstance(value, Mapping):
        return all(type(key) in (str, int) for key in value)
    return not any(isinstance(item, list | tuple) for item in value)


def _is_field_descriptor(member: object) -> bool:
    """Return whether `member` is a slot or a field of a named tuple."""
    return isinstance(member, MemberDescriptorType) or type(member).__name__ == "_tuplegetter"


def _get_method(member: object) -> object:
    if isinstance(member, property):
        return member.fget
    return member.func if isinstance(member, cached_property) else member


def _is_special_name(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _is_behavior(name: str, member: object) -> bool:
    """Return whether a class's member can affect a score. Hooks are roots if they can."""
    if name.startswith(("ga_", "_abc_", "__annotate")) or _is_field_descriptor(member):
        return False
    is_reserved = name.startswith("_") and name.endswith("_")
    return not is_reserved or is_user_code(getattr(member, "__func__", member))
