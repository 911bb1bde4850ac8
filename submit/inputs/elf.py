"""The sections of an ELF file, left where they are: a library can have gigabytes of them."""

import struct
import zlib
from collections.abc import Iterator
from typing import Final, NamedTuple

from scheduler_core.errors import InputError
from submit.inputs.content import Data, as_stream

_DAMAGED: Final = "truncated or damaged ELF file"
_SYMBOL: Final = struct.Struct("<IBBHQQ")
_NOTE: Final = struct.Struct("<III")


class Section(NamedTuple):
    name: str
    kind: str  # such as SHT_NOTE
    address: int
    start: int
    end: int
    link: int


class ElfFile:
    def __init__(self, data: Data) -> None:
        from elftools.common.exceptions import ELFError
        from elftools.construct import ConstructError
        from elftools.elf.elffile import ELFFile

        self.data = data
        try:
            elf = ELFFile(as_stream(data))
            self.is_for_gpu = elf["e_machine"] == "EM_AMDGPU"
            self.abi_version: int = elf["e_ident"]["EI_ABIVERSION"]
            headers = [(section.name, section.header) for section in elf.iter_sections()]
        except (
            ELFError,
            ConstructError,
            ArithmeticError,
            AttributeError,
            RecursionError,
            TypeError,
            ValueError,
            zlib.error,
        ) as error:
            raise InputError(_DAMAGED) from error
        if not headers:
            raise InputError("stripped of its section headers, which say where its device code is")
        self.sections = [
            Section(name, h.sh_type, h.sh_addr, h.sh_offset, h.sh_offset + h.sh_size, h.sh_link)
            for name, h in headers
        ]
        if any(each.end > len(data) for each in self.sections if each.kind != "SHT_NOBITS"):
            raise InputError(_DAMAGED)

    def content(self, section: Section) -> bytes:
        return self.data[section.start : section.end]

    def notes(self, owner: bytes, kind: int) -> Iterator[bytes]:
        for section in self.sections:
            position = section.start
            while section.kind == "SHT_NOTE" and position + _NOTE.size <= section.end:
                name_size, size, found = _NOTE.unpack_from(self.data, position)
                name = position + _NOTE.size
                start = name + _padded(name_size)
                if start + size > section.end:
                    raise InputError(_DAMAGED)
                if found == kind and self.data[name : name + name_size].rstrip(b"\0") == owner:
                    yield self.data[start : start + size]
                position = start + _padded(size)

    def symbols(self) -> dict[bytes, tuple[int, int]]:
        """By name, where each one's bytes start and end in the file.

        pyelftools would take longer over these than all the rest takes.
        """
        sections, found = self.sections, {}
        tables = {each.kind: each for each in sections}
        table = tables.get("SHT_DYNSYM") or tables.get("SHT_SYMTAB")
        if table is None:
            return {}
        if table.link >= len(sections) or (table.end - table.start) % _SYMBOL.size:
            raise InputError(_DAMAGED)
        names = self.content(sections[table.link])
        for name, _, _, index, value, size in _SYMBOL.iter_unpack(self.content(table)):
            if 0 < index < len(sections):
                start = sections[index].start + value - sections[index].address
                found[names[name : names.find(b"\0", name)]] = start, start + size
        return found


def _padded(size: int) -> int:
    return size + -size % 4
