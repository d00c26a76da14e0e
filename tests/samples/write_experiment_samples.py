"""Write the samples of a comparison and of tunings in format 3, beside this file.

The committed samples pin the format, so write them again only while it is unreleased.
"""

import shutil
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from ga_plugins import compare, tune
from ga_plugins.exceptions import Interrupted
from ga_plugins.experiments.storage.store import TuningStore

COMPARISON_SETTINGS = {
    "target": "a cat",
    "mutation": ["redraw_one", "mutUniformInt:indpb=1"],
    "runs": 6,
    "evaluations": 6000,
    "seed": 1,
    "workers": 1,
}
TUNING_SETTINGS = {
    "budget": 40,
    "length": 30,
    "evaluations": 120,
    "population": "4..30:log",
    "cxpb": "0..1",
    "mutation": ["mutFlipOne", "mutFlipBit:indpb=0.01..0.3:log"],
    "seed": 1,
    "workers": 1,
}
UNFINISHED_RUN_COUNT = 17


def write_unfinished_tuning(output_directory):
    save = TuningStore.save

    def save_and_interrupt(store, entries=(), runs=()):
        save(store, entries, runs)
        if len(store.read_runs()) == UNFINISHED_RUN_COUNT:
            raise KeyboardInterrupt

    with patch.object(TuningStore, "save", save_and_interrupt), suppress(Interrupted):
        tune("onemax", out=output_directory, **TUNING_SETTINGS)


def write_samples(samples_directory):
    with TemporaryDirectory() as temporary_directory:
        # Work that is saved outside the working directory records no absolute path.
        working_directory = Path(temporary_directory, "working")
        working_directory.mkdir()
        with chdir(working_directory):
            compare("weasel", out="../comparison-3", **COMPARISON_SETTINGS)
            tune("onemax", out="../tuning-3/finished", **TUNING_SETTINGS)
            write_unfinished_tuning("../tuning-3/unfinished")
        exports = shutil.ignore_patterns(".lock", "*.csv", "*.html", "*.toml", "working")
        shutil.copytree(temporary_directory, samples_directory, ignore=exports, dirs_exist_ok=True)


if __name__ == "__main__":
    write_samples(Path(__file__).parent)
