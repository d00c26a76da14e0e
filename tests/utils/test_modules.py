"""Distinguishing the user's modules from installed ones."""

import ga_plugins
from ga_plugins.genomes import base
from ga_plugins.utils.modules import get_system_directories, is_user_module


def test_no_module_of_ga_plugins_is_user_code():
    assert ga_plugins.__file__.startswith(get_system_directories())
    assert not is_user_module(base)
