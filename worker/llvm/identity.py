"""What tells one build of LLVM from another."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Final

from worker.cache_directory import plugin_directory
from worker.llvm.launchers import Variables
from worker.process.child_process import run_program

Stamp = tuple[int, ...]

_BUILD_ID_BYTES: Final = 24  # of the note, header included; stored runs name builds by these
_LIBRARY: Final = re.compile(r"lib(?:LLVM|clang|lld)\S* => (.*) \(0x")
_QUICKLY_HASHED_BYTES: Final = 8 << 20


def llvm_libraries(executable: Path, variables: Variables) -> tuple[Path, ...]:
    """The shared libraries of LLVM that a program loads, in an order that no folder's name sways.

    With shared libraries, a rebuilt back end leaves the program's own file unchanged.
    """
    settings = (each.split("=", 1) for each in (*variables, "LD_TRACE_LOADED_OBJECTS=1"))
    loaded = run_program([str(executable), "--version"], b"", os.environ | dict(settings)).stdout
    files = (Path(name).absolute() for name in _LIBRARY.findall(loaded))
    return tuple(sorted(files, key=lambda file: file.name))


def stamp_of(file: Path) -> Stamp:
    """What changes whenever the file does, and can be had without reading it.

    Empty for anything but a file. Unlike the time of the content, ctime cannot be set back.
    """
    try:
        status = file.stat()
    except (OSError, ValueError):
        return ()
    if not stat.S_ISREG(status.st_mode):
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_identity(path: Path) -> bytes:
    """The linker's build id where there is one, since hashing all of LLVM takes a while."""
    from elftools.common.exceptions import ELFError
    from elftools.common.utils import struct_parse
    from elftools.elf.elffile import ELFFile
    from elftools.elf.segments import NoteSegment

    with path.open("rb") as file, suppress(ELFError):  # a wrapper script has none
        elf = ELFFile(file)
        for number in range(elf.num_segments()):  # iter_segments would parse all symbols too
            offset = elf["e_phoff"] + number * elf["e_phentsize"]
            header = struct_parse(elf.structs.Elf_Phdr, file, offset)
            is_note = header["p_type"] == "PT_NOTE"
            for note in NoteSegment(header, file, elf).iter_notes() if is_note else ():
                if note["n_type"] == "NT_GNU_BUILD_ID":
                    file.seek(note["n_offset"])
                    return file.read(_BUILD_ID_BYTES)
    return _hash(path) if path.stat().st_size < _QUICKLY_HASHED_BYTES else _remembered_hash(path)


def digest_of(parts: Iterable[bytes]) -> str:
    """A short name for them together."""
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def _remembered_hash(path: Path) -> bytes:
    """Hashes each version of a file only once, if there is a folder to keep the answer in."""
    name = hashlib.sha256(repr((path.resolve(), stamp_of(path))).encode()).hexdigest()[:32]
    with suppress(OSError):
        kept = (plugin_directory() / "hashes" / name).read_bytes()
        if len(kept) == hashlib.sha256().digest_size:
            return kept
    digest = _hash(path)
    with suppress(OSError):
        (folder := plugin_directory() / "hashes").mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(digest)
    return digest


def _hash(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
