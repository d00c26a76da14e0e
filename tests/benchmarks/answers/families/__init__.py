"""Generators of the problems on which the optimizers are tuned.

Each module has `FAMILIES`: by name, a function that builds a `BenchmarkProblem` from a seed, with a
random shift, rotation, scale, size and budget. It may also have `RIVALS`: by name, a function of
`(problem, budget, seed)`, as `measure_solver` describes.
"""

import importlib
import pkgutil


def collect_entries(attribute):
    """Return the merged dicts named `attribute` of all the modules of this package."""
    entries = {}
    for module_info in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{module_info.name}")
        entries |= getattr(module, attribute, {})
    return entries
