"""Triton's cache, and its TRITON_DUMP_MIR folders."""

import glob
import hashlib
import os
import re
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct

from scheduler_core.errors import InputError

_DUMP_NAME: Final = re.compile(r"\w+_[0-9a-f]{64}\.txt")
_COMPRESSED: Final = re.compile(r"\.(?:gz|zst)$")


class Launch(Struct, frozen=True):
    """What Triton records beside a kernel's IR, since the IR does not say it."""

    shared: int  # bytes of LDS
    arch: str | None = None


def launch_beside(path: Path) -> Launch | None:
    """The launch in `kernel.json` beside `kernel.llir`. Raises InputError if that is unusable."""
    name = _COMPRESSED.sub("", path.name)
    if not name.endswith((".llir", ".ll", ".amdgcn")):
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


def is_ir_name(name: str) -> bool:
    return _COMPRESSED.sub("", name).endswith(".llir")


def dump_name(path: Path | None) -> str | None:
    """The name under which Triton will look for this MIR, if it is named as a dump is."""
    name = "" if path is None else _COMPRESSED.sub("", path.name)
    return name if _DUMP_NAME.fullmatch(name) else None


def launch_of_dump(name: str) -> Launch | None:
    """The launch of a kernel that Triton has dumped.

    A dump is named after the hash of its IR, which finds the kernel in Triton's cache.
    """
    kernel, _, ir_hash = name.removesuffix(".txt").rpartition("_")
    home = os.environ.get("TRITON_HOME") or os.path.expanduser("~")
    cache = os.environ.get("TRITON_CACHE_DIR") or os.path.join(home, ".triton", "cache")
    for path in map(Path, sorted(glob.glob(f"{glob.escape(cache)}/*/{kernel}.llir"))):
        if hashlib.sha256(path.read_bytes()).hexdigest() == ir_hash:
            return launch_beside(path)
    return None
