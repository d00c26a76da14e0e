import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ga_problems.tsp import TSP
from ga_problems.tsp.mutation import NeighbourMutation
from helpers import compare_distributions
from matplotlib.figure import Figure

import ga_plugins as ga

CORNERS = "DIMENSION: 4\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n7 0 0\n3 3 4\n9 3 0\n5 0 4\n"


@pytest.mark.parametrize("engine", ["deap", "array"])
def test_the_solution_uses_the_city_labels_and_is_drawn(engine):
    Path("four.tsp").write_text(CORNERS)
    result = ga.run("tsp", file="four.tsp", generations=3, seed=0, engine=engine)
    assert (sorted(result.best), result.fitness) == ([3, 5, 7, 9], 14)
    axes = Figure().subplots()
    result.draw_solution(axes)
    assert np.hypot(*np.diff(axes.lines[0].get_xydata(), axis=0).T).sum() == 14


@pytest.mark.parametrize("name", ["att48", "bayg29", "pr1002", "ulysses16"])
def test_a_published_tour_as_start_scores_the_optimum(data, name):
    text = (data / "tsplib" / f"{name}.opt.tour").read_text()
    tour = list(map(int, text.split("TOUR_SECTION")[1].split("-1")[0].split()))
    result = ga.run("tsp", file=data / "tsplib" / f"{name}.tsp", start=[tour], evaluations=1)
    assert result.fitness == json.loads((data / "optima.json").read_text())[f"{name}.tsp"]


def test_cities_follow_the_instance_and_not_the_seed():
    def measure_tour(**settings):
        return ga.run("tsp", start=[list(range(1, 51))], evaluations=1, **settings).fitness

    assert measure_tour(seed=1) == measure_tour(seed=2) != measure_tour(seed=1, instance=1)


@pytest.mark.parametrize("count", [3, 4, 30])
def test_neighbours_are_nearest_and_the_mutation_preserves_the_permutation(count):
    problem = TSP(cities=count)
    distances = problem.map.compute_distances(*np.indices((count, count)))
    for city in range(count):
        neighbour_distances = distances[city, problem.map.find_neighbours(city)]
        assert neighbour_distances.tolist() == sorted(distances[city])[1:9]
    tour = list(range(count))
    for _ in range(200):
        assert sorted(NeighbourMutation(problem.map).join_neighbours(tour)[0]) == list(range(count))


@pytest.mark.parametrize("count", [3, 6, 11])
def test_the_mutations_array_form_gives_the_same_children(count):
    mutation, tour = NeighbourMutation(TSP(cities=count).map), [1, 0, *range(2, count)]
    random.seed(1)
    genes = np.tile(np.array(tour, np.int16), (40_000, 1))
    mutation.mutate_rows(genes, np.arange(1, len(genes), 2), np.random.default_rng(1))
    assert (genes[::2] == tour).all()
    expected = [mutation.join_neighbours(tour[:])[0] for _ in range(20_000)]
    assert compare_distributions(genes[1::2], expected) > 1e-5


@pytest.mark.parametrize("settings", [{"cities": 2}, {"instance": -1}, {"cities": 9, "file": "a"}])
def test_invalid_parameters_are_rejected(settings):
    with pytest.raises(ga.InputError, match="cities"):
        ga.run("tsp", **settings)


def test_defaults_come_within_five_percent_on_berlin52(data):
    goal = 1.05 * 7542  # the best never worsens, so a run may stop here
    settings = {"file": data / "tsplib/berlin52.tsp", "evaluations": 100_000, "stop_fitness": goal}
    assert np.median([ga.run("tsp", seed=s, **settings).fitness for s in range(10)]) <= goal


@pytest.mark.parametrize(
    ("crossover", "mutation", "median", "error"),
    [
        ("cxOrdered", "mutInversion", 8161, 0.05),
        ("cxOrdered", "mutShuffleIndexes", 9813, 0.1),
        ("cxPartialyMatched", "mutInversion", 8533, 0.05),
        ("cxPartialyMatched", "mutShuffleIndexes", 11828, 0.1),
    ],
)
def test_known_medians_on_berlin52(data, crossover, mutation, median, error):
    settings = {
        "file": data / "tsplib/berlin52.tsp",
        "algorithm": "simple",
        "population": 100,
        "selection": "selTournament:tournsize=3",
        "crossover": crossover,
        "mutation": mutation,
        "cxpb": 0.7,
        "mutpb": 0.2,
        "evaluations": 30_000,
        "engine": "array",
    }
    lengths = [ga.run("tsp", seed=seed, **settings).fitness for seed in range(7)]
    assert np.median(lengths) == pytest.approx(median, rel=error)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_ten_thousand_cities_run_in_500_megabytes():
    script = (
        "import ga_plugins; ga_plugins.run('tsp', cities=10_000, generations=2, seed=0);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script])) * 1024 < 500e6


@pytest.mark.parametrize(
    ("name", "optimum", "gap"),
    [("a280.tsp", 2579, 0.015), ("berlin52.tsp", 7542, 0), ("br17.atsp", 39, 0)],
)
def test_the_local_search_reaches_published_optima(data, name, optimum, gap):
    assert (
        optimum <= ga.run("tsp", file=data / "tsplib" / name, seed=0).fitness <= optimum * (1 + gap)
    )


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n0,0\n30,40\n30,0\n0,40\n",
        "0 0\n30 40\n30 0\n0 40\n",
        "Town;Y;X\na;0;0\nb;40,0;30\nc;0;30\nd;40;0\n",
        "1,0,0\n2,30,40\n3,30,0\n4,0,40\n",
    ],
)
def test_a_table_of_coordinates_is_solved(text):
    Path("places.csv").write_text(text)
    result = ga.run("tsp", file="places.csv", local_searches=3)
    assert result.fitness == 140 and sorted(result.best) in ([1, 2, 3, 4], list("abcd"))


def test_latitudes_and_longitudes_give_kilometres():
    Path("places.csv").write_text("name,longitude,latitude\npole,0,90\nwest,0,0\neast,90,0\n")
    assert ga.run("tsp", file="places.csv", local_searches=1).fitness == pytest.approx(
        3 * 10_007.56, abs=0.1
    )


def test_the_array_engine_takes_the_mutations_array_form(monkeypatch):
    monkeypatch.setattr(NeighbourMutation, "join_neighbours", lambda self, tour: 1 / 0)
    result = ga.run("tsp", engine="array", crossover="none", generations=20, seed=1)
    assert result.settings["mutation"] == "join_neighbours"
    assert result.fitness < 0.8 * result.history[0]["best"]
