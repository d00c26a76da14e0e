"""The last checks before a run: its start solutions, and the plan as a whole."""

import json

from ga_plugins.algorithms.plan import Plan
from ga_plugins.exceptions import InputError, UnsupportedProblemError, spell, truncate_repr
from ga_plugins.genomes.base import Genes, Genome
from ga_plugins.genomes.text import Text
from ga_plugins.genomes.vector import Vector
from ga_plugins.settings import require_single_executor
from ga_plugins.utils.values import convert_to_json

GIGABYTE = 1e9
MAX_GENERATION_BYTES = 8 * GIGABYTE
ARRAY_ROW_OVERHEAD, LIST_OVERHEAD = 40, 400
SHARED_GENE_BYTES, BOXED_GENE_BYTES = 8, 16


def encode_start_value(value: object, genome: Genome, role: str = "start value") -> Genes:
    """Return the genes of the solution `value`, which may be text from the command line.

    `role` names it in an error message.
    """
    is_text_form = isinstance(value, str) and not isinstance(genome, Text) and genome.kind != "tree"
    try:
        genes = genome.encode(_parse_solution(str(value)) if is_text_form else value)
        if (fault := genome.fault(genes)) and genome.needs_repair:
            clipped_genes = genome.copy(genes)
            genome.apply_builtin_repair(clipped_genes)
            genome.repair(genes)
            # The genome's own repair is accepted. Mere clipping would hide a typing error.
            if convert_to_json(genes) != convert_to_json(clipped_genes):
                fault = genome.fault(genes)
    except (ValueError, TypeError, KeyError) as error:
        fault = str(error)
    if fault:
        hint = " start is a list of whole solutions." if isinstance(value, int | float) else ""
        raise InputError(
            f"The {role} {truncate_repr(value, 80)} does not fit {truncate_repr(genome, 80)}: "
            f"{fault}.{hint}"
        )
    return genes


def _parse_solution(text: str) -> object:
    """Read `text` as a JSON list or object, or else as items between commas."""
    for candidate in (text, f"[{text}]"):
        try:
            solution = json.loads(candidate)
        except ValueError:
            continue
        if isinstance(solution, list | dict):
            return solution
    return [item.strip() for item in text.split(",")]


def validate_plan(plan: Plan) -> None:
    """Refuse a `plan` whose parts are each valid, but cannot work together."""
    settings = plan.settings
    if settings.engine == "array" and (obstacle := plan.find_array_engine_obstacle()):
        raise UnsupportedProblemError(
            f"The array engine cannot run this: {obstacle}. Use {spell('engine', 'deap')}."
        )
    plan.algorithm.check(plan)
    _validate_operators(plan)
    if settings.population and len(plan.start) > plan.size:
        raise InputError(f"{len(plan.start)} start values exceed the population of {plan.size}.")
    _validate_execution(plan)
    _validate_memory(plan)
    if settings.out or settings.cluster or settings.timeout or (settings.workers or 1) > 1:
        plan.problem.require_serializable_genes()
    if plan.problem.validate:
        plan.problem.validate(settings=plan.describe())


def _validate_operators(plan: Plan) -> None:
    algorithm = plan.algorithm
    if "selection" in algorithm.uses and not plan.selection:
        raise InputError("The selection cannot be none. selRandom selects with no pressure.")
    has_pairs = max(plan.size, algorithm.count_children(plan.size)) > 1
    can_vary = plan.has_mutation or (plan.has_crossover and has_pairs)
    if "mutation" in algorithm.uses and not can_vary:
        mutations = ", ".join(plan.operator_registry.list_compatible_names("mutation")) or "none"
        raise InputError(
            "This run cannot vary: neither a crossover nor a mutation would ever change a gene. "
            f"These mutations fit: {mutations}."
        )


def _validate_execution(plan: Plan) -> None:
    settings = plan.settings
    require_single_executor(vars(settings))
    if settings.improve and not plan.problem.improve:
        raise InputError(f"{spell('improve')} needs a problem with the hook ga_improve.")
    if settings.asynchronous and not plan.algorithm.supports_pending:
        raise InputError(
            f"{spell('asynchronous', True)} needs an algorithm that supports pending candidates, "
            f"such as auto or steady-state. This run's {plan.algorithm.name} waits for a whole "
            "generation."
        )
    if settings.asynchronous and settings.improve:
        raise InputError(
            "Local searches share the budget in step, so they cannot run asynchronously. "
            f"Leave out {spell('asynchronous')}, or give {spell('improve', 0)}."
        )


def _validate_memory(plan: Plan) -> None:
    genome = plan.genome
    individual_count = plan.size + 2 * plan.algorithm.count_children(plan.size)
    if plan.settings.engine == "array" and isinstance(genome, Vector):
        individual_bytes = genome.size * genome.dtype.itemsize + ARRAY_ROW_OVERHEAD
    else:
        gene_bytes = SHARED_GENE_BYTES if genome.kind in ("bits", "text") else BOXED_GENE_BYTES
        individual_bytes = genome.size * gene_bytes + LIST_OVERHEAD
    if (total_bytes := individual_count * individual_bytes) > MAX_GENERATION_BYTES:
        raise InputError(
            f"A generation of {individual_count:,} individuals with {genome.size:,} genes would "
            f"need about {total_bytes / GIGABYTE:,.0f} GB, and the limit is "
            f"{MAX_GENERATION_BYTES / GIGABYTE:g} GB."
        )
