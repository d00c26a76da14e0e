"""Conversion between the in-memory records of an experiment and their saved schemas."""

from typing import Literal

from ga_plugins.experiments.records import Design, Instance, Row, Trial, Variant
from ga_plugins.experiments.storage.schema import (
    DesignSchema,
    DiagnosticsSchema,
    FrontSchema,
    InstanceSchema,
    OffspringSchema,
    ProblemSchema,
    RunSchema,
    SolutionSchema,
    VariantSchema,
)

OFFSPRING_ORIGINS: tuple[Literal["crossover", "mutation", "both"], ...] = (
    "crossover",
    "mutation",
    "both",
)


def serialize_design(design: Design) -> DesignSchema:
    """Convert `design` to its schema. The manifest holds its extensions."""
    return DesignSchema(
        problems=[ProblemSchema(name=design.problem_name, parameters=design.parameters)],
        instances=[
            InstanceSchema(
                problem_index=0,
                name=instance.name,
                parameters=instance.parameters,
                evaluation_budget=instance.evaluation_budget,
                directions=instance.directions,
                first_seed=instance.first_seed,
                fitness_goal=instance.goal,
                reference_point=instance.reference_point,
                gene_count=instance.gene_count,
                fitness_targets=instance.targets,
            )
            for instance in design.instances
        ],
        variants=[
            VariantSchema(name=variant.name, settings=variant.settings, run_command=variant.command)
            for variant in design.variants
        ],
        baseline_variant_index=None,
        run_count=design.run_count,
        seed=design.seed,
        is_race=design.is_race,
        cpu_seconds_budget=design.cpu_seconds_budget,
        settings=design.settings,
        axis_names=design.axes,
        exclusion_reasons=design.exclusion_reasons,
        accepted_changes=design.accepted_changes,
    )


def deserialize_design(saved: DesignSchema, extensions: list[str | None]) -> Design:
    """Convert `saved` to a design that has the references `extensions`."""
    return Design(
        problem_name=saved.problems[0].name,
        parameters=saved.problems[0].parameters,
        instances=[
            Instance(
                name=instance.name,
                parameters=instance.parameters,
                evaluation_budget=instance.evaluation_budget,
                directions=instance.directions,
                first_seed=instance.first_seed,
                goal=instance.fitness_goal,
                reference_point=instance.reference_point,
                gene_count=instance.gene_count,
                targets=instance.fitness_targets,
            )
            for instance in saved.instances
        ],
        variants=[
            Variant(name=variant.name, settings=variant.settings, command=variant.run_command)
            for variant in saved.variants
        ],
        run_count=saved.run_count,
        seed=saved.seed,
        is_race=saved.is_race,
        cpu_seconds_budget=saved.cpu_seconds_budget,
        settings=saved.settings,
        axes=saved.axis_names,
        exclusion_reasons=saved.exclusion_reasons,
        accepted_changes=saved.accepted_changes,
        extensions=extensions,
    )


def serialize_run(trial: Trial) -> RunSchema:
    """Convert `trial` to its schema."""
    solution = None
    if trial.verification_solution:
        genes, (violation, *costs), evaluation_index = trial.verification_solution
        solution = SolutionSchema(
            genes=genes, violation=violation, costs=costs, evaluation_index=evaluation_index
        )
    return RunSchema(
        instance_index=trial.instance_index,
        variant_index=trial.variant_index,
        run_index=trial.run_index,
        evaluation_count=trial.evaluation_count,
        generation_count=trial.generation_count,
        failure_count=trial.failure_count,
        elapsed_seconds=trial.seconds,
        stop_reason=trial.stop_reason,
        best_fitness=trial.fitness,
        violation=trial.violation,
        evaluations_to_goal=trial.hitting_time,
        is_noisy=trial.is_noisy,
        error_message=trial.error and _escape_surrogates(trial.error),
        traceback=_escape_surrogates(trial.traceback),
        improvements=trial.curve,
        fronts=[
            FrontSchema(evaluation_count=evaluation_count, objective_values=front)
            for evaluation_count, front in trial.fronts
        ],
        verification_solution=solution,
        duplicate_fraction=trial.duplicate_fraction,
        diagnostics=list(map(_serialize_diagnostics, trial.diagnostics)),
    )


def deserialize_run(saved: RunSchema) -> Trial:
    """Convert `saved` to a trial."""
    verification_solution = None
    if solution := saved.verification_solution:
        verification_solution = (
            solution.genes,
            [solution.violation, *solution.costs],
            solution.evaluation_index,
        )
    return Trial(
        instance_index=saved.instance_index,
        variant_index=saved.variant_index,
        run_index=saved.run_index,
        evaluation_count=saved.evaluation_count,
        generation_count=saved.generation_count,
        failure_count=saved.failure_count,
        seconds=saved.elapsed_seconds,
        stop_reason=saved.stop_reason,
        fitness=saved.best_fitness,
        violation=saved.violation,
        hitting_time=saved.evaluations_to_goal,
        is_noisy=saved.is_noisy,
        error=saved.error_message,
        traceback=saved.traceback,
        curve=saved.improvements,
        fronts=[(front.evaluation_count, front.objective_values) for front in saved.fronts],
        verification_solution=verification_solution,
        duplicate_fraction=saved.duplicate_fraction,
        diagnostics=list(map(_deserialize_diagnostics, saved.diagnostics)),
    )


def _escape_surrogates(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _serialize_diagnostics(row: Row) -> DiagnosticsSchema:
    return DiagnosticsSchema(
        evaluation_count=int(row["evaluations"]),
        generation=row.get("generation"),
        diversity=row.get("diversity"),
        duplicate_fraction=row.get("repeats"),
        offspring={
            origin: OffspringSchema(
                total_count=row[f"{origin}_children"],
                better_count=row[f"{origin}_better"],
                equal_count=row[f"{origin}_equal"],
            )
            for origin in OFFSPRING_ORIGINS
            if f"{origin}_children" in row
        },
        metrics=row.get("metrics"),
    )


def _deserialize_diagnostics(saved: DiagnosticsSchema) -> Row:
    row: Row = {
        "generation": saved.generation,
        "evaluations": saved.evaluation_count,
        "diversity": saved.diversity,
        "repeats": saved.duplicate_fraction,
        "metrics": saved.metrics,
    }
    for origin, counts in saved.offspring.items():
        row[f"{origin}_children"] = counts.total_count
        row[f"{origin}_better"] = counts.better_count
        row[f"{origin}_equal"] = counts.equal_count
    return {name: value for name, value in row.items() if value is not None}
