"""Choosing the engine for a plan."""

from collections.abc import Sized
from typing import cast

from ga_plugins.algorithms.engines.array_engine import ArrayEngine
from ga_plugins.algorithms.engines.base import BatchEvaluator, Engine
from ga_plugins.algorithms.engines.list_engine import ListEngine
from ga_plugins.algorithms.engines.packed_engine import PackedEngine, can_pack
from ga_plugins.algorithms.plan import Plan


def create_engine(plan: Plan, evaluate_batch: BatchEvaluator) -> Engine[Sized]:
    """Return the engine that `plan` asks for. Its populations are opaque to the caller."""
    if plan.settings.engine == "array":
        return cast(Engine[Sized], ArrayEngine(plan, evaluate_batch))
    engine_class = PackedEngine if can_pack(plan) else ListEngine
    return cast(Engine[Sized], engine_class(plan, evaluate_batch))
