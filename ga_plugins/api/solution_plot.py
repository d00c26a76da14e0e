"""Load the problem of a saved run, so that its `ga_plot` can plot the best solution."""

from pathlib import Path

from ga_plugins.core.result import Result
from ga_plugins.exceptions import InputError, note, spell
from ga_plugins.plugins.discovery import get_entry_points
from ga_plugins.plugins.fingerprint import find_changes
from ga_plugins.plugins.loading import load_problem
from ga_plugins.storage.provenance import relocate_paths
from ga_plugins.storage.store import RunStore
from ga_plugins.utils.values import format_value


def attach_solution_plot(result: Result, directory: Path, user_problem: object = None) -> None:
    """Set `draw_solution` on `result`, which was read from `directory`.

    The directory is untrusted, so it can select only an installed problem. A problem file is
    executed only if the user names it as `user_problem`.
    """
    with RunStore.open(directory) as store:
        manifest = store.read_manifest()
        fingerprint = store.read_fingerprint() or {}
    fingerprint = relocate_paths(fingerprint, manifest.provenance, directory)
    manifest = relocate_paths(manifest, manifest.provenance, directory)
    saved_problem = manifest.provenance.problem
    if user_problem is None and not manifest.has_plot:
        return
    if user_problem is None and saved_problem not in get_entry_points("problems"):
        note(f"To add the plot from the problem's ga_plot, pass the problem as {spell('problem')}.")
        return
    try:
        settings = {name: value for name, value in manifest.settings.items() if value is not None}
        problem, _ = load_problem(user_problem or saved_problem, [settings], record_files=True)
        plot = problem.plot
        has_solution = bool(result.front) or result.fitness is not None
        if not plot or not has_solution:
            return
        # Edited code can still plot an old solution. Other data or another genome would mislead.
        changes = find_changes(fingerprint, problem, manifest.migrated_from == 1)
        if data_changes := [change.describe() for change in changes if not change.is_code]:
            raise InputError(f"Since the run, this has changed: {', '.join(data_changes)}.")

        def restore_solution(json_solution: object) -> object:
            return problem.genome.decode(problem.genome.encode(json_solution))

        front = [row | {"value": restore_solution(row["value"])} for row in result.front or []]
        best = front or restore_solution(result.best)
    except (ValueError, TypeError, KeyError) as error:
        if user_problem is not None and isinstance(error, InputError):
            raise
        note(format_value(f"The report has no plot of the best solution. {error}"))
        return
    result.draw_solution = lambda axes: plot(best=best, axes=axes)
