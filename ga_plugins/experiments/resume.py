"""`resume`, which dispatches on the kind of database in a directory."""

from pathlib import Path
from typing import Any

from ga_plugins.api.keywords import ResumeKeywords, list_keywords
from ga_plugins.api.resume_run import resume_run
from ga_plugins.exceptions import InputError, truncate_repr
lazy from ga_plugins.experiments.comparison.compare import resume_comparison
lazy from ga_plugins.experiments.tuning.tune import resume_tuning


@list_keywords(ResumeKeywords, has_parameters=True)
def resume(
    path: Any,
    problem: object = None,
    allow_changes: bool = False,
    *,
    extensions: object = (),
    progress: bool | None = None,
    **settings: object,
) -> Any:
    """Continue a saved run, comparison or tuning. `path` is its directory or its result.

    A larger budget in `settings` extends a finished run. Pass `problem` and `extensions` if they
    have moved or exist only in Python. A changed problem is refused unless `allow_changes` is
    true, in which case the population is re-evaluated. `progress` shows a status line.
    """
    location = getattr(path, "directory", path)
    if location is None:
        raise InputError("Cannot resume a run that was not saved. To save a run, pass out=DIR.")
    try:
        directory = Path(location)
    except TypeError:
        raise InputError(
            f"path must be the directory of a saved run, got {truncate_repr(path, 80)}."
        ) from None
    if (directory / "comparison.db").exists():
        return resume_comparison(directory, problem, allow_changes, extensions, progress, settings)
    if (directory / "tuning.db").exists():
        return resume_tuning(directory, problem, extensions, progress, settings)
    return resume_run(directory, problem, allow_changes, extensions, progress, settings)
