"""The keywords that `compare` and `tune` share."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ga_plugins.exceptions import InputError, spell
from ga_plugins.experiments.records import Settings
from ga_plugins.plugins.loading import PathLike
from ga_plugins.settings import (
    drop_overridden_settings,
    parse_settings,
    read_config,
    require_single_executor,
)

EXECUTION_SETTINGS = ("workers", "cluster")
UNEQUAL_BUDGET_SETTINGS = ("generations", "stagnation", "local_searches", "asynchronous")
SEED_LIMIT = 2**31


def read_request(
    keywords: Mapping[str, object], config: PathLike | None, save: bool
) -> tuple[Settings, Path | None, bool]:
    """Merge `keywords` over the file `config`.

    Return the merged settings, the directory that their `out` names, and whether to save, which
    is `save` unless `out` is set.
    """
    overrides = {name: value for name, value in keywords.items() if value is not None}
    file_settings = read_config(config) if config else {}
    request = drop_overridden_settings(file_settings, overrides) | overrides
    out = request.pop("out", None)
    if out is False:  # --no-save, which overrides the file
        return request, None, False
    return request, parse_settings({"out": out}).get("out"), save or out is not None


def pop_execution_settings(request: Settings) -> Settings:
    """Remove `workers` and `cluster` from `request` and return them. They affect no result."""
    settings = parse_settings({name: request.pop(name, None) for name in EXECUTION_SETTINGS})
    require_single_executor(settings)
    return settings


def require_equal_budgets(names: Iterable[str], extra_forbidden_names: Sequence[str] = ()) -> None:
    """Raise `InputError` if one of the setting `names` would give the runs unequal budgets.

    `extra_forbidden_names` extends UNEQUAL_BUDGET_SETTINGS.
    """
    for name in names:
        if name == "asynchronous":
            raise InputError(
                f"These runs cannot be asynchronous, because a seed would not repeat them. "
                f"Leave out {spell(name)}."
            )
        if name in UNEQUAL_BUDGET_SETTINGS or name in extra_forbidden_names:
            raise InputError(
                f"These runs cannot stop by {name}, because their evaluation counts would differ. "
                f"Use {spell('evaluations')}."
            )


def generate_seed() -> int:
    """Return a random seed for an experiment that was given none."""
    return secrets.randbelow(SEED_LIMIT)
