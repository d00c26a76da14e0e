"""Load a Python file as a module, always from its current source.

The module is named after its path, as a submodule of this one. So any process that has ga-plugins
can import it, such as one that a fitness starts through joblib or multiprocessing.
"""

import importlib
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import NamedTuple
from urllib.parse import quote, unquote

from ga_plugins.exceptions import InputError
lazy from ga_plugins.utils.rng import preserve_random_state, seed_globals


class _SiblingModule(NamedTuple):
    """A module that a plugin imported from its directory."""

    directory: Path
    file: str
    modification_time: int


FILE_MODULE_PREFIX = f"{__name__}."
__path__: list[str] = []
_plugin_directories: list[str] = []
"""The directories that were added to `sys.path` for plugins, the most recent first."""
_sibling_modules: dict[str, _SiblingModule] = {}
"""The modules that plugins imported from their directories, by name."""
seeded_imports: dict[str, str] = {}
"""For each module that `import_seeded` loaded, the outermost module of that import."""


class _FileModuleImporter:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name.startswith(FILE_MODULE_PREFIX) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        with preserve_random_state():
            seed_globals()
            load_file(Path(unquote(module.__name__.removeprefix(FILE_MODULE_PREFIX))))


sys.meta_path.insert(0, _FileModuleImporter())


@cache
def get_system_directories() -> tuple[str, ...]:
    """Return the directories whose files belong to Python, its packages or the system."""
    directories = [
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    ]
    directories += ["/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib"]
    directories += [os.path.expanduser("~/.cache"), str(Path(__file__).parents[1])]
    directories += [os.path.realpath(directory) for directory in directories]
    return tuple(os.path.join(directory, "") for directory in directories)


def load_file(path: Path, code: bytes | None = None) -> ModuleType:
    """Execute the file at `path` as a new module, which may import its sibling files.

    `code` is the source to execute in place of the contents of the file.
    """
    if code is None:
        try:
            code = path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    # Bypass the import system, whose bytecode cache misses an edit within the same second.
    module = ModuleType(FILE_MODULE_PREFIX + quote(str(path)).replace(".", "%2E"))
    vars(module).update(__file__=str(path), __ga_code__=code)
    sys.modules[module.__name__] = module
    _activate_directory(path.parent)
    with track_imports(module):
        exec(compile(code, str(path), "exec", dont_inherit=True), vars(module))
    return module


@contextmanager
def track_imports(module: ModuleType | None) -> Iterator[None]:
    """Record the imports from the directory of `module`, if `load_file` loaded it.

    The next `load_file` imports those modules again if one has been edited.
    """
    if module is None or not module.__name__.startswith(FILE_MODULE_PREFIX):
        yield
        return
    directory = Path(str(module.__file__)).parent
    previous_names = set(sys.modules)
    try:
        yield
    finally:
        for name in sys.modules.keys() - previous_names:
            file = getattr(sys.modules[name], "__file__", None)
            if file and _contains_module(directory, name) and Path(file).is_relative_to(directory):
                _sibling_modules[name] = _SiblingModule(
                    directory, file, _get_modification_time(file)
                )


def import_seeded[T](import_function: Callable[[], T]) -> T:
    """Call `import_function` under seed 0, so that module-level data is reproducible."""
    with preserve_random_state():
        seed_globals()
        previous_names = set(sys.modules)  # after the lazy import of `rng` and NumPy
        imported = import_function()
    # A module moves to the end of `sys.modules` when it finishes, so the outermost is last.
    if new_names := [name for name in list(sys.modules) if name not in previous_names]:
        seeded_imports.update(dict.fromkeys(new_names, new_names[-1]))
    return imported


def is_user_module(module: ModuleType) -> bool:
    """Return whether `module` is a script, a notebook or a file outside any installation."""
    namespace = vars(module)
    if namespace.get("__spec__") is None and "__file__" not in namespace:
        return namespace.get("__name__") == "__main__"
    locations = [namespace.get("__file__"), *namespace.get("__path__", ())]
    return any(
        location and not location.startswith(get_system_directories()) for location in locations
    )


def _activate_directory(directory: Path) -> None:
    """Make imports resolve to the current files in `directory`, and not to another plugin's."""
    has_stale_module = any(
        _get_modification_time(module.file) != module.modification_time
        or (module.directory != directory and _contains_module(directory, name))
        for name, module in _sibling_modules.items()
    )
    if has_stale_module:
        while _sibling_modules:
            sys.modules.pop(_sibling_modules.popitem()[0], None)
    other_entries = [entry for entry in sys.path if entry not in _plugin_directories]
    if str(directory) not in other_entries:
        _plugin_directories[:] = dict.fromkeys([str(directory), *_plugin_directories])
    # Last, so that a file such as csv.py does not shadow the standard library.
    sys.path[:] = other_entries + _plugin_directories
    importlib.invalidate_caches()


def _contains_module(directory: Path, module_name: str) -> bool:
    top_level_name = module_name.partition(".")[0]
    return (directory / f"{top_level_name}.py").exists() or (directory / top_level_name).is_dir()


def _get_modification_time(file: str) -> int:
    return os.stat(file).st_mtime_ns if os.path.exists(file) else 0
