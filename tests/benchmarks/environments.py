"""Create a virtual environment for each peer library, cached in the user's cache directory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

USER_CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE_DIRECTORY = USER_CACHE_DIRECTORY / "ga-plugins-benchmarks"


class InstallationError(Exception):
    """A peer library cannot be installed on this machine."""


def find_python(version):
    """Return the path of an interpreter for Python `version`, from PATH or pyenv."""
    pyenv_root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    pyenv_paths = pyenv_root.glob(f"versions/{version}.*/bin/python")
    for path in (shutil.which(f"python{version}"), *pyenv_paths):
        # A pyenv shim is on PATH even if its version is inactive.
        if path and subprocess.run([path, "-V"], capture_output=True).returncode == 0:
            return path
    raise InstallationError(f"Python {version} is required, but is not on PATH or under pyenv")


def run_installation_step(command):
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode != 0:
        lines = (process.stdout + process.stderr).splitlines()
        errors = [line for line in lines if "error" in line.lower()]
        raise InstallationError(errors[-1] if errors else f"exit status {process.returncode}")


def ensure_environment(requirements, python_version=None):
    """Install `requirements` for `python_version` unless cached, and return the interpreter."""
    directory = CACHE_DIRECTORY / requirements[0].replace("==", "-")
    python = directory / ("Scripts" if os.name == "nt" else "bin") / "python"
    marker_file = directory / "installed"
    if not marker_file.exists():
        print(f"Installing {' '.join(requirements)} in {directory}", file=sys.stderr)
        base_python = find_python(python_version) if python_version else sys.executable
        run_installation_step([base_python, "-m", "venv", "--clear", directory])
        run_installation_step(
            [python, "-m", "pip", "install", "--quiet", "--only-binary=:all:", *requirements]
        )
        marker_file.touch()
    return python
