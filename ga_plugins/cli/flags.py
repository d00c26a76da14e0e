"""Options that several commands share."""

import click

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object and nothing else."
)
extension_option = click.option(
    "--extension", "extensions", multiple=True, metavar="FILE", help="Add an unpackaged extension."
)
config_option = click.option(
    "--config", metavar="FILE", help="A TOML file of settings and parameters. Options override it."
)
no_save_option = click.option("--no-save", is_flag=True, help="Create no output directory.")
