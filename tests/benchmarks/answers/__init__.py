"""The benchmark suites that measure solution quality. `quality.py` runs them.

Each suite defines:

- `SOLVERS`, the solver functions by name, starting with "auto".
- `COLUMNS`, the names of its metrics.
- `list_cases(is_tuning)`, which returns argument tuples that start with the problem's name.
- `measure(solver_name, *case)`, which returns the metrics and the evaluation count of one run.
- `summarize_metrics(metrics_by_problem)`, which aggregates the runs to one value per column.
"""
