"""The result of a comparison."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

lazy from matplotlib.figure import Figure

from ga_plugins.experiments.analysis.ranking import Ranking, rank_instance, rank_overall
from ga_plugins.experiments.analysis.truncation import truncate_comparison
from ga_plugins.experiments.analysis.verdict import format_verdict, list_warnings
from ga_plugins.experiments.records import Design, Row, Settings, Trial
from ga_plugins.settings import add_extensions, format_toml
lazy from ga_plugins.experiments.reports.comparison import plot_comparison, render_notebook_html

JSON_ATTRIBUTES = (
    "problem",
    "verdict",
    "winner",
    "axis_winners",
    "could_be_best",
    "notes",
    "command",
    "variants",
    "pairs",
    "instances",
    "reference",
    "left_out",
    "settings",
    "seed",
)


class Comparison:
    """The ranked variants and the verdict on them.

    `variants`, `pairs`, `runs` and `curves` are lists of dicts, ready for `pandas.DataFrame`.
    """

    def __init__(
        self, design: Design, trials: Iterable[Trial], directory: Path | None = None
    ) -> None:
        self.design = design
        self.directory = directory
        self._trials = list(trials)
        self.rankings = [
            rank_instance(design, index, self._trials) for index in range(len(design.instances))
        ]
        self.overall = rank_overall(self.rankings)

        summary = _summarize_ranking(self.overall)
        self.variants: list[Row] = summary["variants"]  # best first
        self.could_be_best: list[str] = summary["could_be_best"]
        self.winner: str | None = summary["winner"]
        self.axis_winners: Settings = summary["axis_winners"]
        self.verdict: str = summary["verdict"]
        self.notes: list[str] = summary["notes"]
        self.reference: list[float] | None = summary["reference"]
        self.pairs: list[Row] = summary["pairs"]
        self.problem = design.problem_name
        self.settings = design.settings
        self.seed = design.seed
        self.left_out = design.exclusion_reasons
        self.command = design.variants[self.overall.order[0]].command

    @property
    def config(self) -> str:
        """The TOML text that reproduces the comparison."""
        return format_toml(add_extensions(self.settings, self.design.extensions))

    @property
    def instances(self) -> list[Row]:
        """The results on each instance, if there are several."""
        return [
            {"name": instance.name, "parameters": instance.parameters} | _summarize_ranking(ranking)
            for instance, ranking in zip(self.design.instances, self.rankings, strict=True)
            if ranking is not self.overall
        ]

    @property
    def runs(self) -> list[Row]:
        """One row for each run."""
        return [self._build_run_row(trial) for trial in self._list_ranked_trials()]

    @property
    def curves(self) -> list[Row]:
        """One row for each improvement in each run."""
        rows = []
        for trial in self._list_ranked_trials():
            key_columns = self._get_key_columns(trial)
            for evaluation_index, fitness in trial.curve:
                rows.append({**key_columns, "evaluations": evaluation_index, "value": fitness})
        return rows

    def at(self, evaluations: int) -> Self:
        """Return the comparison with each run truncated to a budget of `evaluations`."""
        design, trials = truncate_comparison(self.design, self._trials, evaluations)
        return type(self)(design, trials, self.directory)

    def plot(self) -> Figure:
        """Plot the convergence of the variants and the result of every run."""
        return plot_comparison(self)

    def _repr_html_(self) -> str:
        return render_notebook_html(self)

    def as_dict(self) -> Row:
        """Return the data that `--json` prints."""
        attributes = {name: getattr(self, name) for name in JSON_ATTRIBUTES}
        return {**attributes, "directory": self.directory and str(self.directory)}

    def __repr__(self) -> str:
        return f"<Comparison on {self.problem}. {self.verdict}>"

    def _list_ranked_trials(self) -> list[Trial]:
        """Return the trials by instance, variant and run, with their hypervolumes if any."""
        return [trial for ranking in self.rankings for trial in ranking.all_trials]

    def _get_key_columns(self, trial: Trial) -> Row:
        instance = self.design.instances[trial.instance_index]
        return {
            "instance": instance.name or self.problem,
            "variant": self.design.variants[trial.variant_index].name,
            "seed": instance.first_seed + trial.run_index,
        }

    def _build_run_row(self, trial: Trial) -> Row:
        settings = self.design.variants[trial.variant_index].settings
        return {
            **self._get_key_columns(trial),
            **{axis: settings.get(axis) for axis in self.design.axes},
            "value": trial.fitness,
            "violation": trial.violation,
            "hit": trial.hitting_time,
            "evaluations": trial.evaluation_count,
            "failures": trial.failure_count,
            "seconds": trial.seconds,
            "stop_reason": trial.stop_reason,
            "error": trial.error,
            "generations": trial.generation_count,
            "repeats": trial.duplicate_fraction,
        }


def _summarize_ranking(ranking: Ranking) -> Row:
    winner_index = ranking.winner_index
    return {
        "verdict": format_verdict(ranking),
        "winner": None if winner_index is None else ranking.get_variant_name(winner_index),
        "could_be_best": ranking.unbeaten_names,
        "axis_winners": ranking.axis_winners,
        "notes": list_warnings(ranking),
        "variants": ranking.build_variant_rows(),
        "pairs": ranking.build_pair_rows(),
        "reference": ranking.reference_point,
    }
