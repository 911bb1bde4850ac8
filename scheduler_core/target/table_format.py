"""The layout of `tables.zz`: zlib-compressed JSON, generated from LLVM by `tools.tables`."""

import zlib
from pathlib import Path

import msgspec
from msgspec import Struct

TABLE_FILE = Path(__file__).with_name("tables.zz")


class Timing(Struct, frozen=True, array_like=True):
    latency: int
    slots: int  # issue slots
    read_advance: int  # LLVM's ReadAdvance negated: it adds to the first source's latency
    resource: int  # the execution unit that it holds longest
    release_at_cycle: int


class OpcodeGroup(Struct, array_like=True):
    names: str  # separated by spaces; NAME/VARIANT where the timing depends on the operands
    flags: tuple[str, ...]
    address: tuple[int, ...]  # operand numbers: the byte offset, then the bases
    timings: tuple[Timing, ...]  # by machine model


class Tables(Struct):
    llvm_version: str
    models: dict[str, int]  # by processor
    opcodes: list[OpcodeGroup]
    classes: dict[str, tuple[str, int]]  # register file, bits
    subregisters: dict[str, tuple[int, int]]  # first bit, bits
    special_registers: dict[str, tuple[int, ...]]  # register units; none for a constant


def load_tables() -> Tables:
    return msgspec.json.decode(zlib.decompress(TABLE_FILE.read_bytes()), type=Tables)
