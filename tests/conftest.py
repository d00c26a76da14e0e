import os
import random
import secrets
from pathlib import Path

import pytest

# Threads of the BLAS only compete with the other test processes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

SHORT_MODEL_SECONDS = 0.45
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The directory of public files with known answers, kept beside the checkout."""
    if not DATA.is_dir():
        pytest.skip("the public data files are absent")
    return DATA


@pytest.fixture(autouse=True)
def drawn_seeds(monkeypatch):
    """A run that is given no seed draws the same one each time, so that no test is left to luck."""
    monkeypatch.setattr(secrets, "randbelow", random.Random(0).randrange)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Every test works in a directory of its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def short_model_time(monkeypatch):
    """In this process, `auto` drops its Gaussian process after about twenty candidates."""
    target = "ga_plugins.algorithms.portfolio.members.GLOBAL_MODEL_SECONDS"
    monkeypatch.setattr(target, SHORT_MODEL_SECONDS)
