import pickle

from ga_plugins import run


def test_a_pickled_result_has_its_lazy_attributes_and_no_functions():
    result = run("weasel", target="cat", generations=2, seed=1)
    result.draw_solution = lambda axes: None
    restored = pickle.loads(pickle.dumps(result))
    assert (restored.history, restored.population) == (result.history, result.population)
    assert (restored.list_loaders, restored.draw_solution) == ({}, None)
