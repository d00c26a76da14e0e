"""Export to the IOHprofiler format, which IOHanalyzer and iohinspector read."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path

from ga_plugins.experiments.analysis.ranking import Ranking
from ga_plugins.experiments.records import Settings, Trial
from ga_plugins.utils.files import write_text

FORMAT_VERSION = "0.3.18"
MAX_DIMENSION = 2**16 - 1  # readers store it in 16 bits
MAX_SLUG_LENGTH = 80

type RankingsBySize = dict[int, list[Ranking]]
"""The rankings of the instances of one function, by gene count."""


def write_ioh_files(rankings: Sequence[Ranking], directory: Path) -> None:
    """Write the runs of `rankings` to `directory`.

    Each function and variant gets a JSON file, and a data file for each dimension.
    """
    directory.mkdir(parents=True, exist_ok=True)
    functions: dict[str, RankingsBySize] = {}
    for ranking in rankings:
        assert ranking.instance
        rankings_by_size = functions.setdefault(_format_function_name(ranking), {})
        rankings_by_size.setdefault(ranking.instance.gene_count, []).append(ranking)
    function_ids = _assign_function_ids(list(functions.values()))
    for function_id, function_name in zip(function_ids, functions, strict=True):
        for variant_index in range(rankings[0].variant_count):
            _write_variant_files(
                functions[function_name], function_id, function_name, variant_index, directory
            )


def _format_function_name(ranking: Ranking) -> str:
    """Name the function of `ranking` by its parameters, except the instance and the dimension."""
    assert ranking.instance
    all_parameters = _get_parameters(ranking)
    parameters = {
        name: value
        for name, value in all_parameters.items()
        if name != "instance" and value != ranking.instance.gene_count
    }
    if "function" in all_parameters:
        parameters = {"function": all_parameters["function"]} | parameters
    assignments = (f"{name}={value}" for name, value in parameters.items())
    return " ".join([ranking.design.problem_name, *assignments])


def _assign_function_ids(functions: Sequence[RankingsBySize]) -> Sequence[int]:
    """Return the `function` parameter of each of `functions` if unique integers, else 1, 2, ..."""
    values = [_get_parameters(_get_first_ranking(sizes)).get("function") for sizes in functions]
    function_ids = [value for value in values if isinstance(value, int)]
    if len(set(function_ids)) == len(functions):
        return function_ids
    return range(1, len(functions) + 1)


def _write_variant_files(
    rankings_by_size: RankingsBySize,
    function_id: int,
    function_name: str,
    variant_index: int,
    directory: Path,
) -> None:
    first_ranking = _get_first_ranking(rankings_by_size)
    instance = first_ranking.instance
    assert instance
    variant = first_ranking.design.variants[variant_index]
    slug = re.sub(r"[^A-Za-z0-9]+", "-", f"{variant_index + 1} {variant.name}")
    stem = f"IOHprofiler_f{function_id}_{slug[:MAX_SLUG_LENGTH].strip('-')}"
    scenarios = []
    for gene_count, rankings in rankings_by_size.items():
        lines = []
        runs = []
        for ranking in rankings:
            for trial in ranking.trials_by_variant[variant_index]:
                lines += _format_data_lines(trial, instance.sign * math.inf)
                runs.append(_summarize_run(_get_parameters(ranking).get("instance"), trial))
        file_name = f"{stem}_DIM{gene_count}.dat"
        write_text(directory / file_name, "\n".join(lines) + "\n")
        dimension = min(gene_count, MAX_DIMENSION)
        scenarios.append({"dimension": dimension, "path": file_name, "runs": runs})
    # There are no "experiment_attributes", because iohinspector evaluates them as code.
    metadata = {
        "version": FORMAT_VERSION,
        "suite": "ga-plugins",
        "function_id": function_id,
        "function_name": function_name,
        "maximization": instance.is_maximized,
        "algorithm": {"name": variant.name, "info": json.dumps(variant.settings)},
        "attributes": ["evaluations", "raw_y"],
        "scenarios": scenarios,
    }
    write_text(directory / f"{stem}.json", json.dumps(metadata, indent=1))


def _get_first_ranking(rankings_by_size: RankingsBySize) -> Ranking:
    return next(iter(rankings_by_size.values()))[0]


def _get_parameters(ranking: Ranking) -> Settings:
    assert ranking.instance
    return ranking.design.parameters | ranking.instance.parameters


def _format_data_lines(trial: Trial, worst_fitness: float) -> list[str]:
    """Return the lines of `trial`, starting with `worst_fitness` if evaluation 1 was infeasible."""
    # Readers detect the start of a run by its row at evaluation 1.
    rows = {1: worst_fitness, **dict(trial.curve)}
    rows.setdefault(max(trial.evaluation_count, 1), rows[max(rows)])
    return ["evaluations raw_y", *(f"{index} {fitness!r}" for index, fitness in rows.items())]


def _summarize_run(instance_id: object, trial: Trial) -> dict[str, object]:
    evaluation_index, fitness = trial.curve[-1] if trial.curve else (1, None)
    return {
        "instance": instance_id if isinstance(instance_id, int) else 1,
        "evals": trial.evaluation_count,
        "best": {"evals": evaluation_index, "y": fitness, "x": []},
    }
