"""Tells whether a file that a compile reads is still the same, without reading it."""

import stat
from functools import lru_cache
from pathlib import Path

from worker.llvm.identity import llvm_libraries

Stamp = tuple[int, ...]


def stamp_of(file: Path) -> Stamp:
    """What changes whenever the file does.

    Empty for anything but a file. Unlike the time of the content, ctime cannot be set back.
    """
    try:
        status = file.stat()
    except (OSError, ValueError):
        return ()
    if not stat.S_ISREG(status.st_mode):
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def compiler_stamp(clang: Path) -> list[Stamp]:
    """The stamps of a compiler and of its shared libraries, which can be rebuilt alone."""
    return [stamp_of(file) for file in (clang, *_libraries(clang, stamp_of(clang)))]


@lru_cache
def _libraries(clang: Path, _stamp: Stamp) -> list[Path]:
    return llvm_libraries(clang, "libLLVM|libclang")
