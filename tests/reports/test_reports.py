import html
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from click.testing import CliRunner
from helpers import compute_sphere, create_problem, run_cli, write_fitness_plugin
from markdown_it import MarkdownIt

import ga_plugins as ga
from ga_plugins.cli.report import report
from ga_plugins.experiments.reports import figures

VARIANT_NAMES = ["<script>alert(1)</script>", "=1+1 | *x*", "$x_$ 100% \\", "_浮生六記"]


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    """Return a comparison in which some runs reach the goal and some start infeasible."""
    fitness = ga.Minimize(compute_sphere, violation=lambda x: max(0, x[0] - 0.1))
    variants = [
        {"name": name, "population": 4 * factor} for factor, name in enumerate(VARIANT_NAMES, 1)
    ]
    return ga.compare(
        create_problem(ga.Reals(3, -1, 1), fitness),
        variants=variants,
        runs=7,
        evaluations=150,
        stop_fitness=0.01,
        seed=1,
        workers=1,
        out=tmp_path_factory.mktemp("comparison"),
    )


def export_report(directory, *options):
    invocation = CliRunner().invoke(report, [str(directory), *options], catch_exceptions=False)
    assert invocation.exit_code == 0
    return invocation.stdout


def find_texts(page, tag):
    return [html.unescape(text) for text in re.findall(rf"<{tag}\b[^>]*>([^<]*)</{tag}>", page)]


@pytest.mark.filterwarnings("error")
def test_the_page_is_self_contained_and_keeps_names_as_text(comparison):
    export_report(comparison.directory, "--out", "again.html")
    page = Path("again.html").read_text("utf-8")
    assert page == (comparison.directory / "report.html").read_text("utf-8")
    assert find_texts(page, "p")[0] == comparison.verdict
    assert not re.search(r'<script|<link|src=|href="(?!#)|@import', page)
    assert page.count("<svg") == 4
    for rank, row in enumerate(comparison.variants, 1):
        assert row["name"] in find_texts(page, "td")
        assert find_texts(page, "text").count(f"{rank}. {row['name']}") >= 3


@pytest.mark.filterwarnings("ignore:Glyph")
def test_the_figures_show_the_runs(comparison):
    figure = comparison.plot()
    figure.savefig("plot.png")
    assert not plt.get_fignums()
    progress_axes, hit_axes, miss_axes = figure.axes
    ecdf_axes = figures.plot_hitting_time_ecdf(comparison.overall).axes[0]
    for index, row in enumerate(comparison.variants):
        runs = [run for run in comparison.runs if run["variant"] == row["name"]]
        assert progress_axes.lines[index].get_ydata()[-1] == np.median(
            [run["value"] for run in runs]
        )
        assert list(hit_axes.lines[index].get_xdata()) == [run["hit"] for run in runs if run["hit"]]
        assert len(miss_axes.lines[index].get_xdata()) == 7 - row["hits"]
        assert ecdf_axes.lines[index].get_ydata()[-1] == row["hits"] / 7
    assert find_texts(comparison._repr_html_(), "p")[0] == comparison.verdict


def test_markdown_renders_the_names_literally(comparison):
    text = export_report(comparison.directory, "--format", "markdown")
    assert text == (comparison.directory / "report.md").read_text("utf-8")
    assert set(VARIANT_NAMES) <= set(
        find_texts(MarkdownIt("commonmark").enable("table").render(text), "td")
    )


def test_latex_escapes_the_names(comparison):
    text = export_report(comparison.directory, "--format", "latex")
    assert r"\$x\_\$ 100\% \textbackslash{}" in text
    assert r"\textless{}script\textgreater{}" in text
    column_count = len(re.search(r"\\begin\{tabular\}\{(\w+)\}", text)[1])
    assert [line.count(" & ") + 1 for line in text.splitlines() if " & " in line] == [
        column_count
    ] * 5


def test_iohinspector_loads_the_same_values(comparison):
    iohinspector = pytest.importorskip("iohinspector")
    export_report(comparison.directory, "--format", "ioh", "--out", "ioh")
    manager = iohinspector.DataManager()
    manager.add_folder("ioh")
    loaded_rows = manager.load(monotonic=False, include_meta_data=True).to_dicts()
    assert any(row["raw_y"] == np.inf for row in loaded_rows), "no run started infeasible"
    first_seed = min(run["seed"] for run in comparison.runs)
    for run in comparison.runs:
        key = run["variant"], run["seed"]
        run_rows = [
            row
            for row in loaded_rows
            if (row["algorithm_name"], first_seed + row["run_id"] - 1) == key
        ]
        curve = [row for row in comparison.curves if (row["variant"], row["seed"]) == key]
        expected = {1: np.inf} | {row["evaluations"]: row["value"] for row in curve}
        expected[run["evaluations"]] = run["value"]
        assert {row["evaluations"]: row["raw_y"] for row in run_rows} == expected
        assert (run_rows[0]["best_y"], run_rows[0]["evals"]) == (run["value"], run["evaluations"])


def test_each_instance_has_its_own_section():
    settings = {"runs": 2, "evaluations": 300, "workers": 1, "out": "saved"}
    figure = ga.compare("weasel", target=["<b>", "$x_$"], **settings).plot()
    figure.savefig("plot.png")
    assert "weasel target=$x_$" in [axes.get_title("left") for axes in figure.axes]
    assert {"target=<b>", "target=$x_$"} <= set(
        find_texts(Path("saved/report.html").read_text("utf-8"), "h2")
    )
    export_report("saved", "--format", "ioh")
    assert len(list(Path("saved/ioh").glob("IOHprofiler_f2_*.json"))) == 2


def test_a_run_figure_shows_the_history_and_the_solution_plot():
    class PlottedProblem(create_problem(ga.Reals(3, -1, 1), ga.Minimize(compute_sphere))):
        @ga.hookimpl
        def ga_plot(self, best, axes):
            axes.plot(best)
            axes.set_title("$x_$")

    result = ga.run(PlottedProblem, generations=5)
    convergence_axes, solution_axes = result.plot().axes
    assert list(convergence_axes.lines[0].get_ydata()) == [
        row["best_so_far"] for row in result.history
    ]
    assert list(solution_axes.lines[0].get_ydata()) == result.best
    assert "$x_$" in find_texts(result._repr_html_(), "text")


def test_an_error_in_ga_plot_does_not_abort_the_report(caplog):
    class FailingPlotProblem(create_problem(ga.Bits(3), ga.Minimize(sum))):
        @ga.hookimpl
        def ga_plot(self, best, axes):
            raise KeyError("oops")

    assert "Best solution" in ga.run(FailingPlotProblem, generations=0)._repr_html_()
    assert "oops" in caplog.text


@pytest.mark.parametrize("objective_count", [2, 3])
def test_a_run_figure_shows_the_front(objective_count):
    fitness = ga.Pareto(
        lambda x: [x[0], 1 - x[0], x[1]][:objective_count], ["min"] * objective_count
    )
    result = ga.run(
        create_problem(ga.Reals(2, 0, 1), fitness), generations=2, population=12, out="saved"
    )
    lines = result.plot().axes[1].lines
    if objective_count == 2:
        assert lines[0].get_xydata().tolist() == [member["fitness"] for member in result.front]
    else:
        assert len(lines) == len(result.front)
    assert f"a front of {len(result.front)} solutions" in export_report(
        "saved", "--format", "markdown"
    )


def test_a_saved_run_of_an_installed_problem_gets_its_solution_plot():
    ga.run("parrot", generations=3, out="saved")
    export_report("saved")
    first_figure = Path("saved/report.html").read_text("utf-8").split("</svg>")[0]
    assert first_figure.count('<g id="axes_') == 2
    with pytest.raises(ga.InputError, match="for comparisons"):
        export_report("saved", "--format", "ioh")
    with pytest.raises(ga.InputError, match="not a saved run"):
        export_report("elsewhere")


def test_a_saved_run_imports_a_problem_file_only_with_the_problem_option():
    problem_path = write_fitness_plugin("custom.py", "Bits(4)", "return sum(x)")
    with open(problem_path, "a") as stream:
        stream.write("open('imported', 'w').close()\n@hookimpl\n")
        stream.write("def ga_plot(best, axes):\n    axes.set_title(f'drawn {best}')\n")
    result = ga.run(problem_path, generations=3, out="saved")
    Path("imported").unlink()
    assert "--problem" in run_cli("report", "saved").stderr
    assert not Path("imported").exists()
    export_report("saved", "--problem", problem_path)
    assert f"drawn {result.best}" in find_texts(
        Path("saved/report.html").read_text("utf-8"), "text"
    )
