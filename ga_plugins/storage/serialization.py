"""MessagePack with extension types for what it cannot hold. Decoding executes nothing."""

from collections.abc import Callable, Hashable
from enum import IntEnum
from functools import cache
from typing import cast

import msgspec
import numpy as np
from msgspec.msgpack import Ext

from ga_plugins.exceptions import PluginError

INTEGER_RANGE = range(-(2**63), 2**64)


class Extension(IntEnum):
    """The codes of the extension types."""

    ARRAY = 1
    INDIVIDUAL = 2
    LARGE_INTEGER = 3
    SURROGATE_TEXT = 4


class _Escaped:
    """An extension value that, unlike `Ext`, can be the key of a dict."""

    def __init__(self, code: Extension, data: bytes) -> None:
        self.code, self.data = code, data


def encode_extension(value: object) -> object:
    """Return the form in which `value`, which has none of MessagePack's types, is written."""
    if isinstance(value, _Escaped):
        return Ext(value.code.value, value.data)
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.generic) and not isinstance(value, np.complexfloating):
        return value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        header = msgspec.msgpack.encode([value.dtype.str, value.shape])
        return Ext(Extension.ARRAY.value, bytes([len(header)]) + header + value.tobytes())
    raise PluginError(
        f"A {type(value).__name__} cannot be saved. A genome's dump() and an algorithm's "
        "state must hold JSON's types and NumPy arrays of numbers."
    )


def decode_extension(code: int, data: memoryview) -> object:
    """Return the value that `data` holds as the extension type `code`."""
    try:
        if code == Extension.ARRAY:
            header_end = 1 + data[0]
            dtype, shape = msgspec.msgpack.decode(data[1:header_end])
            return np.frombuffer(data[header_end:], dtype).reshape(shape).copy()
        if code == Extension.LARGE_INTEGER:
            return int(bytes(data), 16)
        if code == Extension.SURROGATE_TEXT:
            return bytes(data).decode(errors="surrogatepass")
    except (ValueError, TypeError, IndexError) as error:
        raise msgspec.DecodeError(f"invalid data for extension type {code}: {error}") from None
    raise msgspec.DecodeError(f"unknown extension type {code}")


def encode(value: object, enc_hook: Callable[[object], object] = encode_extension) -> bytes:
    """Return `value` as MessagePack. Integers of any size and lone surrogates are kept."""
    try:
        return msgspec.msgpack.encode(value, enc_hook=enc_hook)
    except OverflowError, UnicodeEncodeError:
        # msgspec calls no hook for an int or a str, and a walk over all data is too slow to be
        # made before it is known to be needed.
        return msgspec.msgpack.encode(escape_unsupported(value), enc_hook=enc_hook)


def decode[T](data: bytes | memoryview, schema: type[T]) -> T:
    """Return `data` as an instance of `schema`, or raise `msgspec.DecodeError`."""
    return cast(T, _get_decoder(cast(Hashable, schema)).decode(data))


@cache
def _get_decoder(schema: object) -> msgspec.msgpack.Decoder[object]:
    """Return the decoder for `schema`, which may be any type that msgspec supports."""
    return msgspec.msgpack.Decoder(schema, ext_hook=decode_extension)


def escape_unsupported(value: object) -> object:
    """Return `value` with the integers and text that MessagePack cannot hold marked."""
    match value:
        case int() if int(value) not in INTEGER_RANGE:
            return _Escaped(Extension.LARGE_INTEGER, f"{value:x}".encode())
        case str() if escape_surrogates(value) != value:
            return _Escaped(Extension.SURROGATE_TEXT, value.encode(errors="surrogatepass"))
        case list() | tuple():
            return [escape_unsupported(item) for item in value]
        case dict():
            return {
                escape_unsupported(key): escape_unsupported(item) for key, item in value.items()
            }
        case msgspec.Struct():
            fields = msgspec.structs.asdict(value)
            return type(value)(**{name: escape_unsupported(item) for name, item in fields.items()})
    return value


def escape_surrogates(text: str) -> str:
    """Return `text` with each lone surrogate written as a backslash escape."""
    return text.encode(errors="backslashreplace").decode()
