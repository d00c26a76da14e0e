"""Random number generators: the search's own, and the global `random` and `numpy.random`.

Built-in operators, genomes and optimizers draw from `get_random()`. That is the generator behind
the `random` module, unless the search has activated a `SearchRandom`, which no other thread shares.
User code draws from the global generators, which are seeded, saved and restored for it.
"""

import _random
import ctypes
import random
import struct
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from types import FunctionType
from typing import Any, cast

import numpy as np

type RandomStates = tuple[Any, Any]
type MemorySnapshot = tuple[bytes, float | None, np.random.BitGenerator, bytes | None, bytes]

NUMPY_SEED_BITS = 32
# The seed of an evaluation has 64 bits for the run's seed, 8 for the attempt, and then the index.
_ATTEMPT_SHIFT = 64
_INDEX_SHIFT = 72
_SOURCE_PERIOD = 2**128

GLOBAL_RANDOM: random.Random = random.random.__self__  # type: ignore[attr-defined]
_active_random = ContextVar("active_random", default=GLOBAL_RANDOM)
get_random: Callable[[], random.Random] = _active_random.get
"""Return the generator that built-in code must use in place of the `random` module."""


class SearchRandom(random.Random):
    """The private generator of one search."""

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(seed)
        self._namespaces: dict[str, dict[str, object]] = {}

    def get_namespace(self, module_name: str) -> dict[str, object]:
        """Return a copy of a module's globals, whose functions see this generator as `random`."""
        if module_name not in self._namespaces:
            module_globals = vars(sys.modules[module_name])
            namespace = module_globals | {"random": self}
            for name, value in module_globals.items():
                if isinstance(value, FunctionType) and value.__globals__ is module_globals:
                    namespace[name] = FunctionType(
                        value.__code__,
                        namespace,
                        argdefs=value.__defaults__,
                        closure=value.__closure__,
                        kwdefaults=value.__kwdefaults__,
                    )
            self._namespaces[module_name] = namespace
        return self._namespaces[module_name]


class _RandomScope:
    # Not a generator function: the garbage collector would close the one of an abandoned greenlet
    # in another context.

    def __init__(self, generator: random.Random) -> None:
        self._generator = generator

    def __enter__(self) -> None:
        self._token = _active_random.set(self._generator)

    def __exit__(self, *exception_info: object) -> None:
        _active_random.reset(self._token)


def use_random(generator: random.Random) -> AbstractContextManager[None]:
    """Return a context manager within which `get_random()` returns `generator`."""
    return _RandomScope(generator)


def bind_random[F: Callable[..., object]](function: F) -> F:
    """Return DEAP's `function` in a form that draws from the generator that is active now.

    DEAP's modules are not modified. A function from any other package is returned unchanged.
    """
    generator = get_random()
    if not isinstance(generator, SearchRandom) or not isinstance(function, FunctionType):
        return function
    if not function.__module__.startswith("deap."):
        return function
    return cast(F, generator.get_namespace(function.__module__).get(function.__name__, function))


def capture_random_state() -> RandomStates:
    """Return the states of the global generators in a form that can be saved."""
    with np.random.get_bit_generator().lock:
        return random.getstate(), np.random.get_state(legacy=False)


def restore_random_state(states: RandomStates) -> None:
    """Set the global generators to `states`, from `capture_random_state`."""
    python_state, numpy_state = states
    set_random_state(GLOBAL_RANDOM, python_state)
    with np.random.get_bit_generator().lock:
        np.random.set_state(numpy_state)


def set_random_state(generator: random.Random, state: Any) -> None:
    """Call `generator.setstate` with a `state` whose tuples may have been saved as lists."""
    version, words, cached_gaussian = state
    generator.setstate((version, tuple(words), cached_gaussian))


def seed_globals(seed: int = 0) -> None:
    """Seed both global generators with `seed`. Every process defines a problem under seed 0."""
    random.seed(seed)
    # NumPy fills arrays without the GIL, so every access to its state takes the generator's lock.
    with np.random.get_bit_generator().lock:
        np.random.seed(seed % 2**NUMPY_SEED_BITS)


_scope_lock = threading.Lock()
_scope_depths = Counter[int]()
"""For each thread that is inside `preserve_random_state`, the nesting depth."""
_entry_snapshots: list[MemorySnapshot] = []
"""The state before the first of the overlapping scopes, while any is open."""


@contextmanager
def preserve_random_state() -> Iterator[None]:
    """Restore both global generators on exit. Meanwhile NumPy's is a Mersenne twister.

    Scopes in different threads may end in any order. The last to end restores the state from
    before the first.
    """
    thread_id = threading.get_ident()
    with _scope_lock:
        snapshot = read_state_snapshot()
        if not _scope_depths:
            _entry_snapshots.append(snapshot)
        _scope_depths[thread_id] += 1
        _install_mt19937()
    try:
        yield
    finally:
        with _scope_lock:
            _scope_depths[thread_id] -= 1
            if not _scope_depths[thread_id]:
                del _scope_depths[thread_id]
            if not _scope_depths:
                write_state_snapshot(_entry_snapshots.pop())
            elif type(snapshot[2]) is np.random.MT19937:  # open scopes require MT19937
                write_state_snapshot(snapshot)


def has_concurrent_runs() -> bool:
    """Return whether several threads, inside `preserve_random_state`, seed the generators."""
    return len(_scope_depths) > 1


class RandomStreams:
    """Isolate the draws of a fitness or an observer from those of the search with `seed`.

    Call the methods inside `preserve_random_state`. `shared` declares that the search may draw from
    the global generators. `has_private_generator` declares that it has a `SearchRandom`, so that
    its result must not depend on draws in other threads.
    """

    def __init__(
        self, seed: int, shared: bool = False, *, has_private_generator: bool = False
    ) -> None:
        self.seed = seed
        self.is_shared = shared
        """Whether the search may draw from the global generators too."""
        self.has_private_generator = has_private_generator
        self._state_source = np.random.PCG64DXSM([seed, _WORD_COUNT])
        self._source_position = 0

    def seed_search(self) -> None:
        """Seed the global generators for the operators, genome and hooks of a new search."""
        seed_globals(self.seed)
        if self.has_private_generator:  # which has this seed too, and must not be duplicated
            random.seed(f"user code {self.seed}")

    def seed_evaluation(self, evaluation_index: int, attempt: int) -> None:
        """Seed the global generators for `attempt` of `evaluation_index`, in any process."""
        if self.has_private_generator:
            self._fill_states(evaluation_index, attempt)
            return
        stream_seed = (
            (evaluation_index << _INDEX_SHIFT) | ((attempt + 1) << _ATTEMPT_SHIFT) | self.seed
        )
        _random.Random.seed(GLOBAL_RANDOM, stream_seed)  # random.seed without its type checks
        GLOBAL_RANDOM.gauss_next = None  # type: ignore[attr-defined]
        with _install_mt19937().lock:
            np.random.seed(random.getrandbits(NUMPY_SEED_BITS))

    def _fill_states(self, evaluation_index: int, attempt: int) -> None:
        """Copy a block of one long random stream into both generators.

        A search with a private generator seeds every evaluation, and this is four times as fast.
        """
        position = ((attempt << _ATTEMPT_SHIFT) | evaluation_index) * _WORD_COUNT
        if position != self._source_position:
            self._state_source.advance((position - self._source_position) % _SOURCE_PERIOD)
        self._source_position = position + _WORD_COUNT
        words = self._state_source.random_raw(_WORD_COUNT).tobytes()  # two 32-bit words in each
        _PYTHON_STATE.raw = _END_POSITION + words[:_STATE_BYTES]
        GLOBAL_RANDOM.gauss_next = None  # type: ignore[attr-defined]
        bit_generator = _install_mt19937()
        with bit_generator.lock:
            _map_mt19937(bit_generator).raw = words[_STATE_BYTES:] + _END_POSITION
            _NUMPY_GAUSSIAN.raw = _NO_GAUSSIAN

    def call_isolated[T](self, function: Callable[..., T], *arguments: object) -> tuple[T, bool]:
        """Call `function(*arguments)` and restore the global generators.

        Return `(result, rng_was_used)`.
        """
        snapshot = read_state_snapshot()
        try:
            result = function(*arguments)
        finally:
            if rng_was_used := read_state_snapshot() != snapshot:
                write_state_snapshot(snapshot)
        return result, rng_was_used


def _install_mt19937() -> np.random.BitGenerator:
    """Return NumPy's global bit generator, after replacing any but a Mersenne twister."""
    if type(bit_generator := np.random.get_bit_generator()) is not np.random.MT19937:
        np.random.set_bit_generator(bit_generator := np.random.MT19937(0))
    return bit_generator


# The states are read in every generation. Copying their memory takes a hundredth of the time of
# `getstate` and `get_state`. Each layout is verified at import, on a generator of the same class.
_WORD_COUNT = 624
_PYTHON_LAYOUT = struct.Struct(f"i{_WORD_COUNT}I")  # the position, then the words
_TWISTER_LAYOUT = struct.Struct(f"{_WORD_COUNT}Ii")  # the words, then the position
_GAUSSIAN_LAYOUT = struct.Struct("id")  # `has_gauss`, then the cached value
_END_POSITION = struct.pack("i", _WORD_COUNT)
_STATE_BYTES = _TWISTER_LAYOUT.size - len(_END_POSITION)
_NO_GAUSSIAN = _GAUSSIAN_LAYOUT.pack(0, 0.0)


def _map_memory(address: int, size: int) -> ctypes.Array[ctypes.c_char]:
    return (ctypes.c_char * size).from_address(address)


@lru_cache(maxsize=4)  # which also keeps the generator, and so its memory, alive
def _map_mt19937(twister: np.random.MT19937) -> ctypes.Array[ctypes.c_char]:
    return _map_memory(twister.ctypes.state_address, _TWISTER_LAYOUT.size)


def _find_offset(address: int, size: int, expected: bytes, description: str) -> int:
    """Return the offset of `expected` in the `size` bytes at `address`."""
    offset = _map_memory(address, size).raw.find(expected)
    if offset < 0:
        raise ImportError(
            f"ga_plugins does not support the memory layout of {description} in "
            f"Python {sys.version.split()[0]} with NumPy {np.__version__}."
        )
    return offset


def _map_python_state() -> ctypes.Array[ctypes.c_char]:
    probe = random.Random(0)
    *words, position = probe.getstate()[1]
    expected = _PYTHON_LAYOUT.pack(position, *words)
    offset = _find_offset(id(probe), _random.Random.__basicsize__, expected, "random.Random")
    return _map_memory(id(GLOBAL_RANDOM) + offset, len(expected))


def _map_numpy_gaussian() -> ctypes.Array[ctypes.c_char]:
    twister = np.random.MT19937(0)
    probe = np.random.RandomState(twister)
    probe.standard_normal()  # draws a pair, and caches the second value
    _, words, position, has_gaussian, gaussian = cast(tuple[Any, ...], probe.get_state())
    expected = _TWISTER_LAYOUT.pack(*words, position)
    _find_offset(twister.ctypes.state_address, len(expected), expected, "numpy.random.MT19937")
    expected = _GAUSSIAN_LAYOUT.pack(has_gaussian, gaussian)
    size = np.random.RandomState.__basicsize__
    offset = _find_offset(id(probe), size, expected, "numpy.random.RandomState")
    return _map_memory(id(np.random.mtrand._rand) + offset, len(expected))


_PYTHON_STATE = _map_python_state()
_NUMPY_GAUSSIAN = _map_numpy_gaussian()


def read_state_snapshot() -> MemorySnapshot:
    """Return a snapshot of the global generators that is valid in this process only."""
    bit_generator = np.random.get_bit_generator()
    with bit_generator.lock:
        is_twister = type(bit_generator) is np.random.MT19937
        return (
            _PYTHON_STATE.raw,
            GLOBAL_RANDOM.gauss_next,  # type: ignore[attr-defined]
            bit_generator,
            _map_mt19937(bit_generator).raw if is_twister else None,
            _NUMPY_GAUSSIAN.raw,
        )


def write_state_snapshot(snapshot: MemorySnapshot) -> None:
    """Restore the global generators to `snapshot`, from `read_state_snapshot`."""
    _PYTHON_STATE.raw, python_gaussian, bit_generator, twister_state, numpy_gaussian = snapshot
    GLOBAL_RANDOM.gauss_next = python_gaussian  # type: ignore[attr-defined]
    if np.random.get_bit_generator() is not bit_generator:
        np.random.set_bit_generator(bit_generator)
    with bit_generator.lock:
        if twister_state is not None:
            _map_mt19937(bit_generator).raw = twister_state
        _NUMPY_GAUSSIAN.raw = numpy_gaussian
