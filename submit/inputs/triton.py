"""Triton's cache, its TRITON_DUMP_MIR folders, and the folders that TRITON_SWAP_MIR reads."""

import glob
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct

from scheduler_core.errors import InputError
from scheduler_core.results import Row
from submit.files import write_under

DAG_MARKER: Final = "\n---\n========== SCHEDULING DAG ==========\n"

_DUMP_NAME: Final = re.compile(r"\w+_[0-9a-f]{64}\.txt")
_COMPRESSED: Final = re.compile(r"\.(?:gz|zst)$")


class Launch(Struct, frozen=True):
    """What Triton records beside a kernel's IR, since the IR does not say it."""

    shared: int  # bytes of LDS
    arch: str | None = None


def launch_beside(path: Path) -> Launch | None:
    """From `kernel.json` beside `kernel.llir`. Raises InputError if that is there and unusable."""
    name = _COMPRESSED.sub("", path.name)
    if not name.endswith((".llir", ".ll")):
        return None
    metadata = path.with_name(name).with_suffix(".json")
    try:
        launch = msgspec.json.decode(metadata.read_bytes(), type=Launch)
        if launch.shared < 0:
            raise msgspec.ValidationError("`shared` is negative")
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        if name.endswith(".ll"):  # not Triton's own suffix, so the JSON may be anybody's
            return None
        raise InputError(f"cannot read the launch-time LDS in {metadata.name}: {error}") from error
    return launch


def dump_name(path: Path | None) -> str | None:
    """The name under which Triton will look for this MIR, if it is named as a dump is."""
    name = "" if path is None else _COMPRESSED.sub("", path.name)
    return name if _DUMP_NAME.fullmatch(name) else None


def launch_of_dump(name: str) -> Launch | None:
    """A dump is named after the hash of its IR, which finds the kernel in Triton's cache."""
    kernel, _, ir_hash = name.removesuffix(".txt").rpartition("_")
    home = os.environ.get("TRITON_HOME") or os.path.expanduser("~")
    cache = os.environ.get("TRITON_CACHE_DIR") or os.path.join(home, ".triton", "cache")
    for path in map(Path, sorted(glob.glob(f"{glob.escape(cache)}/*/{kernel}.llir"))):
        if hashlib.sha256(path.read_bytes()).hexdigest() == ir_hash:
            return launch_beside(path)
    return None


def write_swap_folder(
    folder: Path, dumps: Mapping[str, str], rows: Iterable[Row], read: Callable[[str], str]
) -> None:
    """Write each dump's kernel in its best schedule, under the name that Triton will ask for.

    `dumps` gives that name for each module, and `read` the text of an emitted MIR file.
    """
    if not dumps:
        raise InputError("--emit-triton: no input came from a TRITON_DUMP_MIR folder")
    best: dict[str, str] = {}
    for row in sorted((row for row in rows if row.module in dumps), key=_badness):
        if row.kernel and row.mir is not None:
            best.setdefault(dumps[row.module], row.mir.after)
    for name, path in best.items():
        write_under(folder, name, read(path))


def _badness(row: Row) -> tuple[int, ...]:
    after = row.after
    return () if after is None else (after.excess, -after.waves, after.weighted_cycles)
