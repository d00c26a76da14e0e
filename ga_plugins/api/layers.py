"""Layers of settings in order of priority, and the rules that combine budgets and rates."""

from typing import Any

from ga_plugins.algorithms.method import SearchMethod
from ga_plugins.exceptions import InputError
from ga_plugins.settings import BUDGET_SETTINGS

type Layer = dict[str, Any]

DEFAULT_EVALUATIONS = 20_000
RATE_SETTINGS = {"crossover": "cxpb", "mutation": "mutpb"}


def is_disabled(operator: object) -> bool:
    """Return whether `operator` is the word "none"."""
    return isinstance(operator, str) and operator.lower() == "none"


class LayerStack:
    """`layers` has the highest priority first. The first `user_layer_count` are the user's."""

    def __init__(self, user_layers: list[Layer]) -> None:
        self.layers = list(user_layers)
        self.user_layer_count = len(user_layers)

    def get_value(self, name: str) -> Any:
        """Return the setting `name` from the highest layer that has it, or None."""
        return next((layer[name] for layer in self.layers if name in layer), None)

    def get_depth(self, name: str) -> int:
        """Return the index of the layer that decides the setting `name`."""
        depths = (depth for depth, layer in enumerate(self.layers) if name in layer)
        return next(depths, len(self.layers))

    def is_from_user(self, name: str) -> bool:
        return self.get_depth(name) < self.user_layer_count

    def merge_layers(self) -> Layer:
        return {name: value for layer in reversed(self.layers) for name, value in layer.items()}

    def resolve_budgets(self, has_local_search: bool) -> Layer:
        """The highest layer with any budget replaces the budgets and stagnation of those below."""
        names = [name for name in BUDGET_SETTINGS if has_local_search or name != "local_searches"]
        depth = min(map(self.get_depth, names))
        if depth == len(self.layers):
            return {"evaluations": DEFAULT_EVALUATIONS, "stagnation": self.get_value("stagnation")}
        stagnation = self.get_value("stagnation") if self.get_depth("stagnation") <= depth else None
        budgets = {name: self.layers[depth].get(name) for name in BUDGET_SETTINGS}
        return budgets | {"stagnation": stagnation}

    def resolve_variation(self, algorithm: SearchMethod, population: int) -> Layer:
        """Return the crossover, the mutation and their rates for `algorithm` and `population`."""
        variation: Layer = {}
        for role, rate_name in RATE_SETTINGS.items():
            variation[role], variation[rate_name] = self._resolve_operator(role, rate_name)
        if not algorithm.has_exclusive_variation:
            return variation
        if population == 1 and variation["cxpb"]:
            if self.is_from_user("cxpb") or self.is_from_user("crossover"):
                raise InputError("A crossover needs a population of at least 2, got population=1.")
            variation |= {"crossover": "none", "cxpb": 0.0}
        self._limit_total_rate(variation, algorithm.name)
        return variation

    def _resolve_operator(self, role: str, rate_name: str) -> tuple[object, float]:
        """A rate enables an operator that a lower layer disables, and an operator its rate."""
        operator, rate = self.get_value(role), self.get_value(rate_name)
        if is_disabled(operator) and rate and self.get_depth(rate_name) < self.get_depth(role):
            enabled = [
                layer[role] for layer in self.layers if not is_disabled(layer.get(role, "none"))
            ]
            if enabled:
                operator = enabled[0]
            elif self.is_from_user(rate_name):
                raise InputError(
                    f"{rate_name} needs a {role}, and this genome has no default one. "
                    "A toolbox must register its operators as mate and mutate."
                )
        elif not rate and self.get_depth(role) < self.get_depth(rate_name):
            rate = next(layer[rate_name] for layer in self.layers if layer.get(rate_name))
        return operator, 0.0 if is_disabled(operator) else rate

    def _limit_total_rate(self, variation: Layer, algorithm_name: str) -> None:
        """Make cxpb + mutpb at most 1. A default rate takes what the other leaves."""
        for name, other_name in (("cxpb", "mutpb"), ("mutpb", "cxpb")):
            is_generic_default = self.get_depth(name) > self.user_layer_count
            if variation[name] and not variation[other_name] and is_generic_default:
                variation[name] = 1.0  # Otherwise some children would be mere copies.
        total = variation["cxpb"] + variation["mutpb"]
        if total <= 1:
            return
        if self.is_from_user("cxpb") and self.is_from_user("mutpb"):
            raise InputError(
                f"{algorithm_name} crosses or mutates a child, never both, so cxpb + mutpb must "
                f"be at most 1, got {total:g}."
            )
        if self.is_from_user("mutpb"):
            variation["cxpb"] = 1 - variation["mutpb"]
            return
        if not self.is_from_user("cxpb"):
            variation["cxpb"] /= total
        variation["mutpb"] = 1 - variation["cxpb"]
