"""Write the samples of format 3 to run-3/, beside this file. Run it before a release only."""

import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from ga_plugins import Evaluation, Search, run

SAMPLES_DIRECTORY = Path(__file__).resolve().parent


def write_samples():
    """Write each sample to the working directory."""
    shutil.copy(SAMPLES_DIRECTORY / "run-2" / "letters.py", "letters.py")
    common = {"evaluations": 50, "seed": 1}
    for engine in ("deap", "array"):
        run("letters.py", algorithm="simple", population=8, engine=engine, out=engine, **common)
    run("letters.py", algorithm="auto", out="auto", **common)
    search = Search([(0, 1)] * 2, "min", evaluations=20, seed=1, out="lab")
    first, second, _ = search.ask(3)
    search.tell(first.id, Evaluation(0.5, info={"day": 1}))
    search.tell(second.id, None)


if __name__ == "__main__":
    output_directory = SAMPLES_DIRECTORY / "run-3"
    with TemporaryDirectory(prefix="project-") as project, chdir(project):
        write_samples()
        shutil.rmtree(output_directory, ignore_errors=True)
        ignored = shutil.ignore_patterns(".lock", "__pycache__")
        shutil.copytree(project, output_directory, ignore=ignored)
