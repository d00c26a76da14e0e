import pytest

import ga_plugins as ga


@pytest.mark.parametrize(("scalar_class", "step"), [(ga.Int, 10), (ga.Int, 1), (ga.Real, 0.1)])
def test_a_positional_step_is_not_taken_for_log(scalar_class, step):
    with pytest.raises(ga.PluginError, match="Pass a step by name"):
        scalar_class(10, 100, step)


def test_noisy_is_not_a_standard_deviation():
    with pytest.raises(ga.PluginError, match="noisy must be True, False or None"):
        ga.Minimize(sum, noisy=0.5)
