"""Migration of comparisons and tunings from formats 1 and 2 to format 3.

Each function maps JSON data to JSON data, which the store then validates against the schemas.
All keys are literals, so that renaming a Python attribute cannot affect them. A key that is read
with a default was omitted when it had that value, or did not exist in format 1.
"""

import ast
from typing import Any

import msgspec

from ga_plugins.storage.provenance import migrate_provenance

type JsonObject = dict[str, Any]


def migrate_comparison_entries(entries: JsonObject) -> JsonObject:
    """Convert the `entries` of a comparison's table `state`."""
    manifest, design = entries["manifest"], entries["design"]
    experiment_settings = {"runs": design["runs"], "race": design["race"]}
    return {
        "manifest": {
            "problems": [_migrate_problem_source(manifest)],
            "request": design["settings"] | manifest["paths"] | manifest["place"],
            "experiment_settings": experiment_settings,
            "resolved_settings": [
                {name: value for name, value in settings.items() if name not in experiment_settings}
                for settings in manifest["resolved"]
            ],
            "search_space": {},
        },
        "fingerprints": {
            "by_instance": entries["fingerprints"],
            "is_from_format_1": "format" not in manifest,
        },
        "design": _migrate_design(design),
    }


def migrate_tuning_entries(entries: JsonObject) -> JsonObject:
    """Convert the `entries` of a tuning's table `state`. Tunings began with format 2."""
    manifest = entries["manifest"]
    budget, search_space, resolved_settings = manifest["resolved"]
    return {
        "manifest": {
            "problems": [_migrate_problem_source(manifest)],
            "request": manifest["request"],
            "experiment_settings": {"budget": budget},
            "resolved_settings": resolved_settings,
            "search_space": _parse_search_space(search_space),
        },
        "fingerprints": {"by_instance": entries["fingerprints"], "is_from_format_1": False},
    }


def migrate_tuning_result(result: JsonObject) -> JsonObject:
    """Convert `result`, the content of result.json, which was its only record in format 2."""
    return {
        "problem_name": result["problem"],
        "seed": result["seed"],
        "run_count": result["runs"],
        "is_improved": result["improved"],
        "verdict": result["verdict"],
        "a12": result["a12"],
        "p_value": result["p"],
        "recommended_settings": result["settings"],
        "candidate_settings": result["candidate"],
        "starting_settings": result["starting"],
    }


def migrate_tuning_trial(run: JsonObject) -> JsonObject:
    """Convert one `run` of a tuning, whose key `variant` was its serial number."""
    return {"trial_id": run["variant"], "phase": None, "settings": None, "run": migrate_run(run)}


def migrate_run(run: JsonObject) -> JsonObject:
    """Convert one `run` of the table `runs`."""
    return {
        "instance_index": run["instance"],
        "variant_index": run["variant"],
        "run_index": run["run"],
        "evaluation_count": run["evaluations"],
        "generation_count": run.get("generations"),
        "failure_count": run.get("failures", 0),
        "elapsed_seconds": run["seconds"],
        "stop_reason": run.get("stop_reason", "failed"),
        "best_fitness": run.get("value"),
        "violation": run.get("violation", 0.0),
        "evaluations_to_goal": run.get("hit"),
        "is_noisy": run.get("noisy", False),
        "error_message": run.get("error"),
        "traceback": run.get("trace", ""),
        "improvements": run.get("curve", []),
        "fronts": [
            {"evaluation_count": evaluation_count, "objective_values": front}
            for evaluation_count, front in run.get("fronts", [])
        ],
        "verification_solution": _migrate_solution(run.get("witness")),
        "duplicate_fraction": run.get("repeats"),
        "diagnostics": list(map(_migrate_diagnostics, run.get("diagnostics", []))),
    }


def _migrate_solution(witness: list[Any] | None) -> JsonObject | None:
    if witness is None:
        return None
    genes, (violation, *costs), index = witness
    if None in costs:  # an infinite cost was saved as null
        return None
    return {"genes": genes, "violation": violation, "costs": costs, "evaluation_index": index}


def _migrate_diagnostics(row: JsonObject) -> JsonObject:
    return {
        "evaluation_count": int(row["evaluations"]),
        "generation": row.get("generation"),
        "diversity": row.get("diversity"),
        "duplicate_fraction": row.get("repeats"),
        "offspring": {
            origin: {
                "total_count": row[f"{origin}_children"],
                "better_count": row[f"{origin}_better"],
                "equal_count": row[f"{origin}_equal"],
            }
            for origin in ("crossover", "mutation", "both")
            if f"{origin}_children" in row
        },
        "metrics": row.get("metrics"),
    }


def _migrate_problem_source(manifest: JsonObject) -> JsonObject:
    """Format 1 had no anchor. A tuning had no anchor, versions or own parameters."""
    provenance = migrate_provenance({"anchor": None, "versions": {}} | manifest)
    return {
        "provenance": msgspec.to_builtins(provenance),
        "default_parameter_names": manifest.get("own_parameters", []),
    }


def _migrate_design(design: JsonObject) -> JsonObject:
    return {
        "problems": [{"name": design["problem"], "parameters": design.get("parameters", {})}],
        "instances": [
            {
                "problem_index": 0,
                "name": instance["name"],
                "parameters": instance["parameters"],
                "evaluation_budget": instance["evaluations"],
                "directions": instance["directions"],
                "first_seed": instance["seed"],
                "fitness_goal": instance["goal"],
                "reference_point": instance["reference"],
                "gene_count": instance["genes"],
                "fitness_targets": instance.get("targets", []),
            }
            for instance in design["instances"]
        ],
        "variants": [
            {
                "name": variant["name"],
                "settings": variant["settings"],
                "run_command": variant["command"],
            }
            for variant in design["variants"]
        ],
        "baseline_variant_index": None,
        "run_count": design["runs"],
        "seed": design["seed"],
        "is_race": design["race"],
        "cpu_seconds_budget": design.get("seconds"),
        "settings": design["settings"],
        "axis_names": design["axes"],
        "exclusion_reasons": design["left_out"],
        "accepted_changes": design["changes"],
    }


def _parse_search_space(text: str) -> JsonObject:
    """Parse `text` such as "{'cxpb': Real(low=0.0, high=1.0, log=False)}", without running it."""
    match ast.parse(text, mode="eval").body:
        case ast.Dict(keys=names, values=ranges):
            return {
                ast.literal_eval(name): _parse_range(node)
                for name, node in zip(names, ranges, strict=True)
                if name is not None
            }
    raise ValueError(f"the search space must be a dict, got {text!r}")


def _parse_range(node: ast.expr) -> JsonObject:
    match node:
        case ast.Call(func=ast.Name("Choice"), args=[options]):
            return {"type": "choice", "options": ast.literal_eval(options)}
        case ast.Call(func=ast.Name("Int" | "Real" as class_name), keywords=keywords):
            arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
            bounds = {
                "low": arguments["low"],
                "high": arguments["high"],
                "is_logarithmic": arguments.get("log", False),
            }
            if class_name == "Int":
                return {"type": "integer", **bounds}
            return {"type": "real", **bounds, "step": arguments.get("step")}
    raise ValueError(f"a range must be an Int, a Real or a Choice, got {ast.unparse(node)}")
