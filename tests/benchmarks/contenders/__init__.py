"""One module per library, which is imported only in that library's environment.

`prepare_run(workload, ...)` returns None if the library does not support `workload`. Otherwise it
returns a function `evolve(generations)`, which performs one seeded run and returns the best score
in the final population. For ZDT1, that score is the minimum sum of the two objectives.
"""
