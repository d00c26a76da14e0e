"""The `list` command."""

import inspect
from functools import partial
from typing import Required, TypedDict

import click

from ga_plugins.cli import flags
from ga_plugins.cli.output import print_json, redirect_plugin_output
from ga_plugins.exceptions import InputError
from ga_plugins.plugins.discovery import find_plugin, get_entry_points, read_summary_line
lazy from ga_plugins.api.planning import create_operator_registry
lazy from ga_plugins.operators.binding import (
    REQUIRED,
    FixedDefault,
    find_incompatibility,
    get_settable_parameters,
)
lazy from ga_plugins.operators.specs import OperatorSpec
lazy from ga_plugins.plugins.loading import load_problem
lazy from ga_plugins.plugins.manager import PluginManager
lazy from ga_plugins.utils.options import get_options
lazy from ga_plugins.utils.values import convert_to_json

MAX_LINE_WIDTH = 110
MAX_NAME_COLUMN_WIDTH = 32


class Component(TypedDict, total=False):
    """A problem, operator, algorithm or extension, with the keys that `--json` prints."""

    name: Required[str]
    about: str
    role: str
    fits: list[str]
    objectives: str | None
    parameters: dict[str, object]


@click.command("list")
@click.argument(
    "category",
    type=click.Choice(["problems", "operators", "algorithms", "extensions"]),
    default="problems",
)
@click.argument("problem", required=False)
@flags.extension_option
@flags.json_option
def list_components(
    category: str, problem: str | None, extensions: tuple[str, ...], as_json: bool
) -> None:
    """List the installed problems, operators, algorithms or extensions.

    With a PROBLEM, list only the operators that are compatible with it.
    """
    if problem and category != "operators":
        raise InputError(f"Only `list operators` takes a problem, got `list {category} {problem}`.")
    if category == "operators":
        components = _list_operators(extensions, problem)
    elif category == "algorithms":
        components = _list_algorithms(extensions)
    else:
        components = _list_entry_points(category)
    if as_json:
        print_json({category: components})
    elif components:
        _print_components(category, components)
    else:
        click.echo(f"No {category} are installed.")


def _print_components(category: str, components: list[Component]) -> None:
    sections: dict[str, list[tuple[str, str]]] = {}
    for component in components:
        title = f"{component['role']}s" if "role" in component else category
        sections.setdefault(title, []).append((component["name"], _describe_component(component)))
    formatter = click.HelpFormatter(max_width=MAX_LINE_WIDTH)
    for title, rows in sections.items():
        with formatter.section(title.capitalize()):
            formatter.write_dl(rows, col_max=MAX_NAME_COLUMN_WIDTH)
    click.echo(formatter.getvalue(), nl=False)


def _describe_component(component: Component) -> str:
    sentences = []
    if summary := component.get("about"):
        sentences.append(summary)
    if "fits" in component:
        sentences.append(f"Fits {', '.join(component['fits']) or 'any genome'}.")
    if component.get("objectives") == "one":
        sentences.append("One objective.")
    elif component.get("objectives") == "several":
        sentences.append("Several objectives.")
    if parameters := component.get("parameters"):
        sentences.append(", ".join(f"{name}={value}" for name, value in parameters.items()))
    return " ".join(sentences)


def _list_entry_points(group: str) -> list[Component]:
    return [
        Component(name=entry_point.name, about=read_summary_line(entry_point))
        for entry_points in get_entry_points(group).values()
        for entry_point in entry_points
    ]


def _create_plugin_manager(extensions: tuple[str, ...]) -> PluginManager:
    manager = PluginManager()
    manager.add_extensions([find_plugin(extension, "extensions") for extension in extensions])
    return manager


def _list_algorithms(extensions: tuple[str, ...]) -> list[Component]:
    classes_by_name = _create_plugin_manager(extensions).available_algorithms
    return [
        Component(
            name=name,
            about=(inspect.getdoc(algorithm_class) or "").partition("\n")[0],
            parameters={
                option.name: option.default for option in get_options(algorithm_class).values()
            },
        )
        for name, algorithm_classes in classes_by_name.items()
        for algorithm_class in algorithm_classes
    ]


def _list_operators(extensions: tuple[str, ...], problem: str | None) -> list[Component]:
    if problem:
        specs = _find_compatible_operators(problem, extensions)
    else:
        specs = _create_plugin_manager(extensions).available_operators
    return [
        Component(
            name=spec.name,
            role=spec.role,
            fits=list(spec.kinds),
            objectives=getattr(spec, "objectives", None),
            parameters=_describe_parameters(spec),
        )
        for spec in specs
    ]


def _find_compatible_operators(problem: str, extensions: tuple[str, ...]) -> list[OperatorSpec]:
    """Return the operators that apply to the genome of `problem`, or to one of its blocks."""
    with redirect_plugin_output():
        loaded_problem, _ = load_problem(problem, [], extensions)
        registry, _ = create_operator_registry(loaded_problem)
    genomes = [registry.genome, *getattr(registry.genome, "blocks", [])]
    return [
        spec
        for spec in registry.specs
        if spec.name in registry.list_compatible_names(spec.role)
        and not all(
            find_incompatibility(spec, genome, registry.objective_count) for genome in genomes
        )
    ]


def _describe_parameters(spec: OperatorSpec) -> dict[str, object]:
    """Return the default of each parameter of `spec` that a user can set, in JSON types."""
    descriptions: dict[str, object] = {}
    for name, default in get_settable_parameters(spec).items():
        if default is REQUIRED:
            descriptions[name] = "required"
        elif isinstance(default, FixedDefault):
            descriptions[name] = _describe_value(default.value)
        elif name in spec.defaults and callable(default):
            descriptions[name] = "by-genome"
        else:
            descriptions[name] = _describe_value(default)
    return descriptions


def _describe_value(value: object) -> object:
    """Return `value` in JSON types. A `functools.partial` is shown as its function's name."""
    while isinstance(value, partial):
        value = value.func
    return convert_to_json(value)
