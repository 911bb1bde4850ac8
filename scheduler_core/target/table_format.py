"""The layout of the instruction tables: zlib-compressed JSON, generated from one LLVM."""

import zlib
from pathlib import Path

import msgspec
from msgspec import Struct

SHIPPED_MAJORS = (19, 22)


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


def shipped_file(major: int) -> Path:
    return Path(__file__).with_name("tables") / f"llvm-{major}.zz"


def decode_tables(data: bytes) -> Tables:
    return msgspec.json.decode(zlib.decompress(data), type=Tables)


def encode_tables(tables: Tables) -> bytes:
    return zlib.compress(msgspec.json.encode(tables), 9)
