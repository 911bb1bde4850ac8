"""What tells one build of LLVM from another."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Final

from worker.process.child_process import run_program

_BUILD_ID_BYTES: Final = 24  # of the note, header included; stored runs name builds by these


def llvm_libraries(program: Path, names: str = "libLLVM") -> list[Path]:
    """The shared libraries of LLVM that a program loads.

    With shared libraries, a rebuilt back end leaves the program's own file unchanged.
    """
    tracing = os.environ | {"LD_TRACE_LOADED_OBJECTS": "1"}
    loaded = run_program([str(program), "--version"], environment=tracing).stdout
    return [Path(name) for name in sorted(re.findall(rf"(?:{names})\S* => (/.*) \(0x", loaded))]


def file_identity(path: Path) -> bytes:
    """The linker's build id where there is one, since hashing all of LLVM takes a while."""
    from elftools.common.exceptions import ELFError
    from elftools.common.utils import struct_parse
    from elftools.elf.elffile import ELFFile
    from elftools.elf.segments import NoteSegment

    with path.open("rb") as file:
        with suppress(ELFError):  # a wrapper script has none
            elf = ELFFile(file)
            for number in range(elf.num_segments()):  # iter_segments would parse all symbols too
                offset = elf["e_phoff"] + number * elf["e_phentsize"]
                header = struct_parse(elf.structs.Elf_Phdr, file, offset)
                is_note = header["p_type"] == "PT_NOTE"
                for note in NoteSegment(header, file, elf).iter_notes() if is_note else ():
                    if note["n_type"] == "NT_GNU_BUILD_ID":
                        file.seek(note["n_offset"])
                        return file.read(_BUILD_ID_BYTES)
        file.seek(0)
        return hashlib.file_digest(file, "sha256").digest()
