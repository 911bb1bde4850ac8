"""ROCm's kpack archives, into which its libraries' device code has moved.

The layout is that of TheRock's RFC 8: a header, the code objects, and an index in MessagePack.
"""

import glob
import re
import struct
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Final, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from scheduler_core.errors import InputError
from submit.inputs.containers.compression import unzstd
from submit.inputs.content import Data

REFERENCE_SECTION: Final = ".rocm_kpack_ref"

_Count = Annotated[int, Meta(ge=0)]
_T = TypeVar("_T")
_HEADER: Final = struct.Struct("<4xIQ")
_SIZE: Final = struct.Struct("<I")
_NUMBER: Final = re.compile(r"#\d+$")  # of a library's objects, each of which has an entry
_ANY_GPU: Final = "@GFXARCH@"
_DAMAGED: Final = "truncated or damaged kpack archive"


class Entry(NamedTuple):
    binary: str
    target: str
    read: Callable[[], bytes]  # may raise InputError


class _Span(Struct):
    offset: _Count
    size: _Count


class _Item(Struct):
    ordinal: _Count


class _Index(Struct):
    toc: dict[str, dict[str, _Item]]
    compression_scheme: Literal["none", "zstd-per-kernel"] = "none"
    blobs: list[_Span] = []
    zstd_offset: _Count = 0


class Reference(Struct):
    """What a library keeps in place of its device code."""

    kernel_name: str
    kpack_search_paths: list[str]

    def archives(self, library: Path) -> list[Path]:
        """Those that are installed. A manifest lies in the folder of the archives that it lists."""
        found: list[str] = []
        for path in self.kpack_search_paths:
            pattern = re.sub(r"[^/]*\.kpm$", "*.kpack", glob.escape(path).replace(_ANY_GPU, "*"))
            if "\0" not in pattern:
                found += sorted(glob.glob(pattern, root_dir=library.parent, include_hidden=True))
        files = dict.fromkeys((library.parent / each).resolve() for each in found)
        return [file for file in files if file.is_file()]


def read_reference(section: bytes) -> Reference:
    return _decoded(section.rstrip(b"\0"), Reference, "a damaged reference to its kpack archives")


def entries(data: Data) -> Iterator[Entry]:
    """Those of one binary come together. Raises InputError."""
    if len(data) < _HEADER.size:
        raise InputError(_DAMAGED)
    version, start = _HEADER.unpack_from(data)
    if version != 1:
        raise InputError(f"kpack archive of version {version}; only version 1 can be read")
    index = _decoded(data[min(start, len(data)) :], _Index, _DAMAGED)
    is_compressed = index.compression_scheme != "none"
    spans = _frames(data, index.zstd_offset) if is_compressed else index.blobs

    def read(ordinal: int) -> bytes:
        if ordinal >= len(spans) or spans[ordinal].offset + spans[ordinal].size > len(data):
            raise InputError(_DAMAGED)
        stored = data[spans[ordinal].offset : spans[ordinal].offset + spans[ordinal].size]
        return unzstd(stored) if is_compressed else stored

    for name in sorted(index.toc, key=lambda name: (_NUMBER.sub("", name), len(name), name)):
        for target, item in index.toc[name].items():
            yield Entry(_NUMBER.sub("", name), target, partial(read, item.ordinal))


def _frames(data: Data, start: int) -> list[_Span]:
    spans, at = list[_Span](), start + _SIZE.size
    count = _SIZE.unpack_from(data, start)[0] if at <= len(data) else 0
    while len(spans) < count and at + _SIZE.size <= len(data):
        spans.append(_Span(at + _SIZE.size, _SIZE.unpack_from(data, at)[0]))
        at = spans[-1].offset + spans[-1].size
    return spans


def _decoded(data: bytes, kind: type[_T], trouble: str) -> _T:
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{trouble}: {error}") from None
