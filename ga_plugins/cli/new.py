"""The `new` command."""

import keyword
import re
from pathlib import Path

import click
lazy from jinja2 import Environment, PackageLoader

from ga_plugins.exceptions import InputError
from ga_plugins.plugins.discovery import get_entry_points
from ga_plugins.utils.files import new_folder, write_text

PACKAGE_NAME_PATTERN = r"[A-Za-z]([A-Za-z0-9_-]*[A-Za-z0-9])?"
# The prefix avoids collisions with the standard library and with other packages.
MODULE_PREFIX = "ga_"
RESERVED_MODULE_NAMES = ("ga_plugins", "ga_problems")
TEMPLATE_IMPORTS = ("Annotated", "Ints", "Minimize", "Operator", "Stop")


@click.command("new")
@click.argument("name")
@click.option(
    "--operator", "is_operator", is_flag=True, help="Create an operator instead of a problem."
)
def create_package(name: str, is_operator: bool) -> None:
    """Create the plugin package NAME: a problem with four hooks, its entry point and a test."""
    directory = Path(name)
    plugin_name = directory.name
    module_name = MODULE_PREFIX + plugin_name.lower().replace("-", "_")
    _validate_names(plugin_name, module_name, is_operator)
    if directory.exists() and (directory.is_file() or any(directory.iterdir())):
        raise InputError(f"{directory} exists already. NAME must be a new or empty directory.")
    new_folder(directory, plugin_name)
    (directory / "tests").mkdir()

    templates_by_path = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        f"{module_name}.py": "operator" if is_operator else "problem",
        f"tests/test_{module_name}.py": "operator_test" if is_operator else "test",
    }
    if is_operator:
        example_command = f"ga-plugins compare tsp --mutation {plugin_name} --mutation mutSwap"
    else:
        example_command = f"ga-plugins run {plugin_name}"
    environment = Environment(
        loader=PackageLoader("ga_plugins.cli", "template"), keep_trailing_newline=True
    )
    for path, template_name in templates_by_path.items():
        text = environment.get_template(f"{template_name}.jinja").render(
            plugin_name=plugin_name,
            module_name=module_name,
            class_name=_derive_class_name(plugin_name),
            is_operator=is_operator,
            example_command=example_command,
        )
        write_text(directory / path, text)

    install_path = directory if directory.is_absolute() else f"./{directory}"
    click.echo(
        f"Wrote {directory}. Edit {directory / module_name}.py, then:\n"
        f"  pip install -e {install_path}\n"
        f"  {example_command}\n"
        f"  pytest {directory}"
    )


def _validate_names(plugin_name: str, module_name: str, is_operator: bool) -> None:
    if not re.fullmatch(PACKAGE_NAME_PATTERN, plugin_name):
        raise InputError(
            f"{plugin_name!r} cannot name a package. NAME must consist of letters, digits, - and "
            "_, start with a letter, and end with a letter or a digit."
        )
    if plugin_name in get_entry_points("extensions" if is_operator else "problems"):
        raise InputError(
            f"A plugin named {plugin_name!r} is installed already. Choose another NAME."
        )
    if module_name in RESERVED_MODULE_NAMES:
        raise InputError(f"NAME {plugin_name!r} would shadow the module {module_name}.")


def _derive_class_name(plugin_name: str) -> str:
    class_name = "".join(word.capitalize() for word in re.split(r"[-_]+", plugin_name))
    if keyword.iskeyword(class_name) or class_name in TEMPLATE_IMPORTS:
        return f"{class_name}Problem"
    return class_name
