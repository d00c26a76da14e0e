"""Finding the terms of an additive cost by perturbation, and then the minimum of their sum.

A *probe* changes random genes of the base solution. If the model mispredicts its cost, bisection
reduces it to the scope of a missing term. All assignments of that scope are then evaluated, and so
are those of the neighbouring scopes for as long as that finds terms at a lower price.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ga_plugins.algorithms.optimizer import Context
from ga_plugins.algorithms.portfolio.linkage_model import MAX_ORDER, AdditiveModel, Assignment
from ga_plugins.genomes.base import Rows

MAX_TABLE_ENTRIES, MAX_TERMS = 1024, 20_000
MAX_BUDGET_FRACTION = 0.7
"""The detection is abandoned once it is expected to need more of the run's budget than this."""
MAX_SINGLES_FRACTION = 0.15
MIN_PROBE_SIZE, INITIAL_PROBE_SIZE, PROBE_SIZE_FACTOR = 2, 6.0, 1.1
MIN_PROBES_FOR_ESTIMATE, DENSE_PROBE_SIZE = 16, 2.0
BISECTION_EVALUATIONS_PER_SCOPE = 7
MIN_CONFIRMING_PROBES, MAX_CONFIRMING_PROBES, CONFIRMING_FRACTION = 40, 300, 0.2
"""The model is trusted once this fraction of its evaluations are consecutive correct probes."""
EXTENSION_CREDIT = 3
"""How many scopes' worth of evaluations a kind of extension may spend without finding a term."""
EVALUATIONS_PER_ELIMINATION, MAX_ELIMINATIONS, ELIMINATION_STALL_LIMIT = 200, 300, 8
PROBE_KIND, SINGLES_KIND = "probe", "singles"


@dataclass
class DetectionState:
    is_active: bool = True
    is_solved: bool = False
    """Whether it ended with the proven minimum of a model that predicted every probe."""
    evaluation_count: int = 0
    assignments: list[int] = field(default_factory=list)
    """For each of `costs`: the count of its genes, and then each gene and its offset."""
    costs: list[float] = field(default_factory=list)
    probe_size: float = INITIAL_PROBE_SIZE
    probe_count: int = 0
    confirmation_count: int = 0
    bisections: list[dict[str, list[int]]] = field(default_factory=list)
    """Each has the `row` of a probe, its `required` and `suspect` genes, and the `bounds` of the
    shortest prefix of the suspects that is mispredicted together with the required genes."""
    found_scopes: list[list[int]] = field(default_factory=list)
    extensions: dict[str, list[list[int]]] = field(default_factory=dict)
    """By kind, scopes that have one gene more than a known scope."""
    spent_counts: dict[str, int] = field(default_factory=dict)
    success_counts: dict[str, int] = field(default_factory=dict)
    pending_kind: str = ""
    pending_scope: list[int] = field(default_factory=list)
    """The scope whose table was asked for, or empty."""
    elimination_count: int = 0
    elimination_stall_count: int = 0
    solution: list[int] = field(default_factory=list)


class LinkageDetection:
    """Asks for rows of offsets from the base solution, and is told their costs."""

    def __init__(self, context: Context, option_counts: list[int], state: DetectionState) -> None:
        self._context, self._rng, self.state = context, context.rng, state
        self._option_counts = np.array(option_counts)
        self._model = AdditiveModel(option_counts)
        numbers = iter(state.assignments)
        for cost in state.costs:
            assignment = tuple((next(numbers), next(numbers)) for _ in range(next(numbers)))
            self._model.add_cost(assignment, cost)

    def start(self, base_cost: float) -> None:
        """Begin with the cost of the base solution, unless the genes have too many values."""
        single_count = sum(self._model.option_counts) - len(self._option_counts)
        self.state.is_active = single_count <= MAX_SINGLES_FRACTION * self._context.budget
        self._add_cost((), base_cost)

    def _add_cost(self, assignment: Assignment, cost: float) -> bool:
        self.state.assignments += [len(assignment), *(x for pair in assignment for x in pair)]
        self.state.costs.append(cost)
        return self._model.add_cost(assignment, cost)

    def ask(self, count: int) -> Rows:
        state = self.state
        if state.pending_kind == "":
            state.pending_kind = SINGLES_KIND
            return self._create_rows(self._list_pending_assignments())
        while self._select_scope():
            if assignments := self._list_pending_assignments():
                return self._create_rows(assignments)
        state.pending_kind, state.pending_scope = PROBE_KIND, []
        required_count = max(MIN_CONFIRMING_PROBES, CONFIRMING_FRACTION * state.evaluation_count)
        is_confirmed = state.confirmation_count >= min(required_count, MAX_CONFIRMING_PROBES)
        if is_confirmed and not state.bisections:
            return self._minimize_model()[None]
        rows = [self._create_bisection_row(bisection) for bisection in state.bisections]
        return np.array(rows + [self._create_probe() for _ in range(count - len(rows))])

    def _list_pending_assignments(self) -> list[Assignment]:
        scopes = [tuple(self.state.pending_scope)]
        if self.state.pending_kind == SINGLES_KIND:
            scopes = [(gene,) for gene in range(len(self._option_counts))]
        return [item for scope in scopes for item in self._model.list_missing_assignments(scope)]

    def _create_rows(self, assignments: list[Assignment]) -> Rows:
        rows = np.zeros((len(assignments), len(self._option_counts)), np.int64)
        for row, assignment in zip(rows, assignments, strict=True):
            for gene, offset in assignment:
                row[gene] = offset
        return rows

    def _select_scope(self) -> bool:
        """Make the next scope to tabulate the pending one. Return whether there is one."""
        state = self.state
        if state.found_scopes:
            state.pending_kind, state.pending_scope = PROBE_KIND, state.found_scopes.pop()
            return True
        if state.probe_count < MIN_PROBES_FOR_ESTIMATE:  # If all genes interact, all extensions do.
            return False
        for kind, scopes in sorted(state.extensions.items()):
            if scopes and self._is_profitable(kind):
                state.pending_kind, state.pending_scope = kind, scopes.pop()
                return True
        return False

    def _is_profitable(self, kind: str) -> bool:
        spent, successes = self.state.spent_counts, self.state.success_counts
        probe_price = spent.get(PROBE_KIND, 0) / successes.get(PROBE_KIND, 1)
        return spent.get(kind, 0) <= probe_price * (successes.get(kind, 0) + EXTENSION_CREDIT)

    def _create_probe(self) -> Rows:
        gene_count = len(self._option_counts)
        size = max(round(self.state.probe_size), MIN_PROBE_SIZE)
        if size >= gene_count:
            size = math.ceil(self._rng.triangular(0, gene_count / 2, gene_count))
        genes = self._rng.permutation(gene_count)[:size]
        row = np.zeros(gene_count, np.int64)
        row[genes] = 1 + self._rng.random(size) * (self._option_counts[genes] - 1)
        return row

    def _create_bisection_row(self, bisection: dict[str, list[int]]) -> Rows:
        row = np.zeros(len(self._option_counts), np.int64)
        for gene in bisection["required"] + bisection["suspect"][: _get_prefix_length(bisection)]:
            row[gene] = bisection["row"][gene]
        return row

    def _minimize_model(self) -> Rows:
        state = self.state
        start = np.array(state.solution)
        if not state.solution or state.elimination_stall_count >= ELIMINATION_STALL_LIMIT:
            start, state.elimination_stall_count = self._rng.integers(self._option_counts), 0
        row, state.is_solved = self._model.minimize_cost(start, self._rng)
        gain = self._model.predict_cost(start) - self._model.predict_cost(row)
        is_stalled = gain <= self._model.tolerance
        state.elimination_stall_count = state.elimination_stall_count + 1 if is_stalled else 0
        state.elimination_count += 1
        state.solution = row.tolist()
        return row

    def tell(self, rows: Rows, costs: list[float]) -> None:
        state = self.state
        state.evaluation_count += len(costs)
        kind = state.pending_kind
        state.spent_counts[kind] = state.spent_counts.get(kind, 0) + len(costs)
        if state.pending_scope or kind == SINGLES_KIND:
            self._add_table(costs)
        else:
            bisections, state.bisections = state.bisections, []
            for index, (row, cost) in enumerate(zip(rows, costs, strict=True)):
                is_wrong = abs(cost - self._model.predict_cost(row)) > self._model.tolerance
                if index < len(bisections):
                    self._narrow_bisection(bisections[index], is_wrong)
                else:
                    self._record_probe(row, is_wrong)
        elimination_limit = min(
            self._context.budget / EVALUATIONS_PER_ELIMINATION, MAX_ELIMINATIONS
        )
        if state.is_solved or state.elimination_count > elimination_limit or self._is_too_costly():
            state.is_active = False

    def _add_table(self, costs: list[float]) -> None:
        state = self.state
        new_scopes = {
            tuple(gene for gene, _ in assignment)
            for assignment, cost in zip(self._list_pending_assignments(), costs, strict=True)
            if self._add_cost(assignment, cost) and len(assignment) > 1
        }
        if new_scopes:
            kind = state.pending_kind
            state.success_counts[kind] = state.success_counts.get(kind, 0) + 1
        for scope in sorted(new_scopes):
            adjacent = Counter(other for gene in scope for other in self._model.neighbours[gene])
            for gene, link_count in sorted(adjacent.items()):
                missing_count = len(scope) - link_count
                if gene in scope or missing_count > 1:
                    continue
                if self._can_tabulate(extension := sorted([*scope, gene])):
                    kind = f"{missing_count} missing links, {len(extension)} genes"
                    if self._is_profitable(kind):
                        state.extensions.setdefault(kind, []).append(extension)

    def _can_tabulate(self, scope: list[int]) -> bool:
        return len(scope) <= MAX_ORDER and self._model.count_entries(scope) <= MAX_TABLE_ENTRIES

    def _record_probe(self, row: Rows, is_wrong: bool) -> None:
        """Adapt the size of the probes so that half of them are mispredicted."""
        state, gene_count = self.state, len(row)
        state.probe_count += 1
        if is_wrong:
            state.probe_size /= PROBE_SIZE_FACTOR
            state.confirmation_count, state.is_solved = 0, False
            suspects = self._rng.permutation(np.flatnonzero(row)).tolist()
            bounds = [min(MIN_PROBE_SIZE, len(suspects)), len(suspects)]
            self._continue_bisection(
                {"row": row.tolist(), "required": [], "suspect": suspects, "bounds": bounds}
            )
        elif state.probe_size < gene_count:
            state.probe_size *= PROBE_SIZE_FACTOR
        else:
            state.confirmation_count += 1

    def _narrow_bisection(self, bisection: dict[str, list[int]], is_wrong: bool) -> None:
        (low, high), length = bisection["bounds"], _get_prefix_length(bisection)
        bisection["bounds"] = [low, length] if is_wrong else [length + 1, high]
        self._continue_bisection(bisection)

    def _continue_bisection(self, bisection: dict[str, list[int]]) -> None:
        """Queue `bisection` for its next test, or its scope if no suspect is left."""
        (low, high), required = bisection["bounds"], bisection["required"]
        while low == high > 0:
            required.append(bisection["suspect"][high - 1])
            high -= 1
            low = min(max(MIN_PROBE_SIZE - len(required), 0), high)  # All singles are known.
        bisection["bounds"] = [low, high]
        if not self._can_tabulate(required):
            self.state.is_active = False
        elif high:
            self.state.bisections.append(bisection)
        else:
            self.state.found_scopes.append(sorted(required))

    def _is_too_costly(self) -> bool:
        """Estimate the count of missing scopes from the size at which half the probes have one."""
        state, counts = self.state, self._model.option_counts
        expected_count = float(state.evaluation_count)
        if state.probe_count >= MIN_PROBES_FOR_ESTIMATE:
            if state.probe_size < DENSE_PROBE_SIZE:
                return True
            scope_count = math.log(2) * (len(counts) / state.probe_size) ** 2
            table_size = (sum(counts) / len(counts) - 1) ** 2
            expected_count += scope_count * (BISECTION_EVALUATIONS_PER_SCOPE + table_size)
        return (
            expected_count > MAX_BUDGET_FRACTION * self._context.budget
            or self._model.term_count > MAX_TERMS
        )


def _get_prefix_length(bisection: dict[str, list[int]]) -> int:
    """Return how many suspects to test next. The required genes are first tested alone."""
    low, high = bisection["bounds"]
    return (low + high) // 2 if low else 0
