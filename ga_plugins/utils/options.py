"""Expose the fields of a dataclass as options, for settings and for a problem's parameters."""

import ast
import dataclasses
import inspect
import json
import sys
import typing
from annotationlib import Format, ForwardRef, call_evaluate_function
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAliasType, TypeVar, get_args, get_origin

from ga_plugins.exceptions import InputError, PluginError, format_unknown_name, spell
from ga_plugins.utils.values import convert_value, parse_number


@dataclasses.dataclass(frozen=True)
class Option:
    """A name that serves as a command-line option, a TOML key and a keyword argument."""

    name: str
    type: object
    help: str
    default: object
    """`dataclasses.MISSING` if the option is required."""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def base_type(self) -> Any:
        """The type without its annotations, and without None."""
        return _strip_hint(self.type)

    @property
    def is_list(self) -> bool:
        """Whether the value itself is a list."""
        return _get_item_type(self.type) is not None

    @property
    def choices(self) -> list[str]:
        if isinstance(self.base_type, type) and issubclass(self.base_type, Enum):
            return [str(member.value) for member in self.base_type]
        if get_origin(self.base_type) is Literal:
            return [str(choice) for choice in get_args(self.base_type)]
        return []

    def parse_value(self, value: object) -> Any:
        """Convert `value`, from the command line, a file or Python, to this option's type."""
        if isinstance(value, str) and self._is_none_literal(value):
            return None
        if isinstance(value, str) and self.choices:
            choices_by_lowercase = {choice.lower(): choice for choice in self.choices}
            if value.lower() not in choices_by_lowercase:
                raise InputError(format_unknown_name(self.name, value, self.choices))
            value = choices_by_lowercase[value.lower()]
        if self.base_type is str and isinstance(value, int | float):
            value = str(value)
        return convert_value(_normalize_value(value, self.type), self.type, self.name)

    def _is_none_literal(self, text: str) -> bool:
        """Return whether `text` is "none", which disables a default in a command or in TOML."""
        hint = get_args(self.type)[0] if get_origin(self.type) is Annotated else self.type
        is_optional = NoneType in get_args(hint) and self.default is not None
        return is_optional and text.lower() == "none" and text not in self.choices


def _strip_hint(hint: object) -> object:
    """Return `hint` without `Annotated` and `| None`."""
    if get_origin(hint) is Annotated:
        return _strip_hint(get_args(hint)[0])
    if get_origin(hint) is UnionType:
        member_types = [member for member in get_args(hint) if member is not NoneType]
        return _strip_hint(member_types[0]) if len(member_types) == 1 else hint
    return hint


def _get_item_type(hint: object) -> object:
    """Return the item type of `hint`, or None if it is not a list type."""
    hint = _strip_hint(hint)
    is_list = (get_origin(hint) or hint) in (list, tuple, Sequence)
    return (*get_args(hint), Any)[0] if is_list else None


def _normalize_value(value: object, hint: object) -> object:
    """Adapt `value` to `hint`: split `a,b` into a list, and wrap a single item or row."""
    item_type = _get_item_type(hint)
    if isinstance(value, str) and _strip_hint(hint) in (int, float):
        return parse_number(value)
    if item_type is None or value is None:
        return value
    if isinstance(value, str) and value.startswith("[") and "null" in value:
        with suppress(ValueError):  # a config file stores a list that contains None as JSON
            value = json.loads(value)
    is_nested = _get_item_type(item_type) is not None
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str) and not is_nested and item_type is not Any:
        value = [part.strip() for part in value.split(",")]
    if not isinstance(value, list | tuple | range):
        value = [value]
    if is_nested and value and isinstance(value[0], int | float):
        value = [value]
    return [_normalize_value(part, item_type) for part in value]


def get_options(owner_type: type) -> Mapping[str, Option]:
    """Return the options of `owner_type`: its fields if it is a dataclass, or else none."""
    if not dataclasses.is_dataclass(owner_type):
        return {}
    if "__ga_options__" not in vars(owner_type):
        # Cached on the class, to be pickled with it: a worker
        # cannot resolve a notebook's annotations.
        owner_type.__ga_options__ = _create_options(owner_type)  # type: ignore[attr-defined]
    return dict(vars(owner_type)["__ga_options__"])


def _create_options(owner_type: type) -> dict[str, Option]:
    hints = typing.get_type_hints(owner_type, include_extras=True, format=Format.FORWARDREF)
    options = {}
    for field in dataclasses.fields(owner_type):
        if field.init:
            hint = _resolve_hint(hints[field.name], owner_type, {})
            help_texts = [
                item for item in getattr(hint, "__metadata__", ()) if isinstance(item, str)
            ]
            factory = field.default_factory
            default = field.default if factory is dataclasses.MISSING else factory()
            options[field.name] = Option(field.name, hint, " ".join(help_texts), default)
    return options


def _resolve_hint(hint: object, owner: type, bindings: Mapping[object, object]) -> object:
    """Return `hint`, from a field of `owner`, without type aliases and forward references.

    `bindings` has the argument of each type parameter, and `Any` for each alias being expanded.
    """
    origin, arguments = get_origin(hint), get_args(hint)
    if isinstance(hint, ForwardRef):
        return _resolve_hint(_evaluate_reference(hint, owner), owner, bindings)
    if isinstance(hint, TypeVar):
        return bindings.get(hint, hint)
    if isinstance(alias := origin or hint, TypeAliasType):
        if alias in bindings:
            return bindings[alias]
        resolved = [_resolve_hint(argument, owner, bindings) for argument in arguments]
        alias_bindings = {**bindings, alias: Any}
        alias_bindings.update(zip(alias.__type_params__, resolved, strict=False))
        value = call_evaluate_function(alias.evaluate_value, Format.FORWARDREF, owner=alias)
        return _resolve_hint(value, owner, alias_bindings)
    if origin is Annotated:
        return Annotated[_resolve_hint(arguments[0], owner, bindings), *arguments[1:]]
    resolved = [_resolve_hint(argument, owner, bindings) for argument in arguments]
    return hint if origin is None or resolved == list(arguments) else origin[*resolved]


def _evaluate_reference(reference: ForwardRef, owner: type) -> object:
    """Evaluate `reference` with the names that its module imports only for type checkers."""
    names: dict[str, object] = {}
    while True:
        try:
            return reference.evaluate(owner=owner, locals=names)
        except NameError as error:
            if not error.name or error.name in names:
                break
            names[error.name] = _import_annotation_name(error.name, owner)
        except AttributeError, TypeError:  # an attribute or a subscript of an unresolved name
            break
    return Any


def _import_annotation_name(name: str, owner: type) -> object:
    """Execute the import of `name` in the module of `owner` or of a base. `Any` if it fails."""
    for base in filter(dataclasses.is_dataclass, owner.__mro__):
        try:
            module = sys.modules[base.__module__]
            tree = ast.parse(inspect.getsource(module))
        except KeyError, OSError, TypeError, SyntaxError:  # a notebook has no source file
            return Any
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                node.names = [
                    alias
                    for alias in node.names
                    if (alias.asname or alias.name.split(".")[0]) == name
                ]
                if node.names:
                    namespace: dict[str, object] = {
                        "__name__": module.__name__,
                        "__package__": module.__package__,
                    }
                    with suppress(ImportError):
                        exec(ast.unparse(node), namespace)
                    return namespace.get(name, Any)
    raise PluginError(f"The type of a field of {owner} is unknown: name {name!r} is not defined.")


def build_instance[T](
    instance_type: type[T],
    values: Mapping[str, object],
    owner: str,
    parsed_values: Mapping[str, object] = frozendict(),
) -> T:
    """Create an `instance_type` from the `values` of its options. An error cites `owner`.

    `parsed_values` are passed without conversion, and take precedence over `values`.
    """
    options = get_options(instance_type)
    for name in values:
        if name not in options:
            raise InputError(format_unknown_name(f"parameter of {owner}:", name, options))
    for name, option in options.items():
        if option.default is dataclasses.MISSING and name not in values:
            raise InputError(f"{owner} needs a value for {spell(name)}.")
    arguments = {name: options[name].parse_value(value) for name, value in values.items()}
    return instance_type(**{**arguments, **parsed_values})
