"""Triton's cache, and its TRITON_DUMP_MIR folders."""

import functools
import glob
import hashlib
import os
import re
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any, Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gcnsched_triton.identity import FATE_KEY, options_of
from scheduler_core.errors import InputError
from scheduler_core.results import Fate

_DUMP_NAME: Final = re.compile(r"\w+_[0-9a-f]{64}\.txt")
_FILE: Final = re.compile(r'!DIFile\(filename: "([^"\\]*)", directory: "([^"\\]*)"')
_DOT: Final = re.compile(r"tt\.dot\w* .*?: tensor<(\d+)x(\d+)x.*-> tensor<\d+x(\d+)x")
_TENSOR: Final = re.compile(r"tensor<(\d{1,9}(?:x\d{1,9}){0,5})x")
_ELEMENT: Final = re.compile(r"!tt\.ptr<(\w+)")
# The options that tell configurations apart, each with the values that go without saying.
_OPTIONS: Final = {
    "num_warps": (0,),
    "num_stages": (0,),
    "waves_per_eu": (0,),
    "matrix_instr_nonkdim": (0,),
    "kpack": (0, 1),
}
_COMPRESSED: Final = re.compile(r"\.(?:gz|zst)$")


class Launch(Struct, frozen=True):
    """What Triton records beside a kernel's IR, since the IR does not say it."""

    shared: int  # bytes of LDS
    arch: str | None = None
    triton_version: str = ""
    options: str = ""  # for its own LLVM; empty if the record is too old to have them all
    configuration: str | None = None
    fate: Fate | None = None  # of a schedule of ours, in the code beside it


def launch_of(path: Path, *, is_mir: bool) -> Launch | None:
    if not is_mir:
        return _launch_beside(path)
    name = _COMPRESSED.sub("", path.name)
    return _launch_of_dump(name) if _DUMP_NAME.fullmatch(name) else None


def _launch_beside(path: Path) -> Launch | None:
    """The launch in `kernel.json` beside `kernel.llir`. Raises InputError if that is unusable."""
    name = _COMPRESSED.sub("", path.name)
    if not name.endswith((".llir", ".ll", ".amdgcn", ".hsaco")):
        return None
    metadata = path.with_name(name).with_suffix(".json")
    try:
        said = msgspec.json.decode(metadata.read_bytes(), type=dict[str, Any])
        own = {key: said.get(key) for key in ("shared", "arch", "triton_version") if key in said}
        launch = msgspec.convert(own | {"fate": said.get(FATE_KEY)}, Launch)
        if launch.shared < 0:
            raise msgspec.ValidationError("`shared` is negative")
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        if name.endswith(
            (".ll", ".hsaco")
        ):  # not Triton's own suffix, so the JSON may be anybody's
            return None
        raise InputError(f"cannot read the launch-time LDS in {metadata.name}: {error}") from error
    with suppress(KeyError):
        launch = replace(launch, options=options_of(said))
    return replace(launch, configuration=_configuration(said, metadata.with_suffix(".ttir")))


def source_file(ir: str) -> Path | None:
    """The Python file of a kernel, which outlasts the folders of a cache."""
    found = _FILE.search(ir)
    return Path(found[2], found[1]) if found else None


def _configuration(said: dict[str, Any], ttir: Path) -> str | None:
    """Its tile and options. Triton records no constexpr, so the tile is read off its tensors."""
    if "num_warps" not in said:
        return None
    words = [f"{key}={said[key]}" for key in _OPTIONS if said.get(key, 0) not in _OPTIONS[key]]
    for file in (ttir, ttir.with_suffix(".ttgir")):
        with suppress(OSError):
            return " ".join([*_tile(file.read_text(errors="replace")), *words])
    return " ".join(words)


def _tile(ttir: str) -> list[str]:
    """M, N and K of its first dot, or else its largest tensor; and its first pointer's type."""
    dot, element = _DOT.search(ttir), _ELEMENT.search(ttir)
    shapes = set(_TENSOR.findall(ttir))
    largest = max(shapes, key=lambda s: (prod(map(int, s.split("x"))), s), default="")
    tile = f"{dot[1]}x{dot[3]}x{dot[2]}" if dot else largest
    return [f"{tile}:{element[1]}" if element else tile] if tile else []


def is_ir_name(name: str) -> bool:
    return _COMPRESSED.sub("", name).endswith(".llir")


def _launch_of_dump(name: str) -> Launch | None:
    """The launch of a kernel that Triton has dumped.

    A dump is named after the hash of its IR, which finds the kernel in Triton's cache. Its files
    there are named after the Python function, and the dump after the symbol.
    """
    *_, ir_hash = name.removesuffix(".txt").rpartition("_")
    home = os.environ.get("TRITON_HOME") or os.path.expanduser("~")
    cache = os.environ.get("TRITON_CACHE_DIR") or os.path.join(home, ".triton", "cache")
    entry = _index_of(cache).find(ir_hash)
    return _launch_beside(entry) if entry else None


class _CacheIndex:
    """The IR files of one Triton cache by their hashes. It hashes each file once."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._listed_at: int | None = None  # when the folder last changed, as of our listing
        self._seen: set[str] = set()
        self._unhashed: list[str] = []
        self._by_hash: dict[str, Path] = {}

    def find(self, ir_hash: str) -> Path | None:
        if ir_hash not in self._by_hash:
            self._list_new_entries()
        while ir_hash not in self._by_hash and self._unhashed:
            path = Path(self._unhashed.pop())
            with suppress(OSError):  # An entry that we cannot read says nothing of other kernels.
                self._by_hash.setdefault(hashlib.sha256(path.read_bytes()).hexdigest(), path)
        return self._by_hash.get(ir_hash)

    def _list_new_entries(self) -> None:
        """Lists the folder again if it has changed, since Triton may compile while we run."""
        changed_at = os.stat(self._folder).st_mtime_ns if os.path.isdir(self._folder) else None
        if changed_at != self._listed_at:
            self._listed_at = changed_at
            new = set(glob.glob(f"{glob.escape(self._folder)}/*/*.llir")) - self._seen
            self._seen |= new
            self._unhashed += sorted(new, reverse=True)


@functools.cache
def _index_of(folder: str) -> _CacheIndex:
    return _CacheIndex(folder)
