"""What tells one build of LLVM from another."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Final

from worker.process.child_process import run_program

_BUILD_ID_BYTES: Final = 24  # of the note, header included; stored runs name builds by these


def llvm_libraries(program: Path) -> list[Path]:
    """With shared libraries, a rebuilt back end leaves the program's own file unchanged."""
    tracing = os.environ | {"LD_TRACE_LOADED_OBJECTS": "1"}
    loaded = run_program([str(program), "--version"], environment=tracing).stdout
    return [Path(name) for name in sorted(re.findall(r"libLLVM\S* => (/.*) \(0x", loaded))]


def file_identity(path: Path) -> bytes:
    """The linker's build id where there is one, since hashing all of LLVM takes a while."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile
    from elftools.elf.segments import NoteSegment

    with path.open("rb") as file:
        with suppress(ELFError):  # a wrapper script has none
            for segment in ELFFile(file).iter_segments():
                for note in segment.iter_notes() if isinstance(segment, NoteSegment) else ():
                    if note["n_type"] == "NT_GNU_BUILD_ID":
                        file.seek(note["n_offset"])
                        return file.read(_BUILD_ID_BYTES)
        file.seek(0)
        return hashlib.file_digest(file, "sha256").digest()
