"""The kernels of compiled code, from its metadata and its kernel descriptors.

The layouts are those of LLVM's "User Guide for AMDGPU Backend".
"""

import hashlib
import re
import struct
from collections.abc import Iterable
from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta, Struct, field

from scheduler_core.errors import InputError, Unusable
from scheduler_core.target.abi import USER_SGPRS, KernelAbi
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE, Subtarget, subtarget
from worker.code.elf import ElfFile
from worker.llvm.kernel_abi import Signatures, abi_of, descriptors_in, metadata_in, signatures_in

_Count = Annotated[int, Meta(ge=0, le=1 << 32)]
_METADATA_NOTE: Final = 32
_VERSIONS: Final = range(4, 7)
_FIRST_VERSION: Final = 2  # the one that the ELF header calls 0
_DESCRIPTOR: Final = struct.Struct("<48xIIHH4x")  # both COMPUTE_PGM_RSRCs, properties and preloads
_WGP_MODE: Final = 1 << 29
_TARGET_ID: Final = re.compile(r"gfx[-0-9a-z]+(?::[a-z]+[-+])*$")
_PRODUCER: Final = re.compile(rb"(clang version|LLD) (\d+\.\d+\.\d+)")
_TARGET_DIRECTIVE: Final = re.compile(r'\.amdgcn_target[ \t]+"([^"\n]*)"')


class KernelMetadata(Struct, rename=lambda name: f".{name}"):
    name: str
    symbol: str
    vgpr_count: _Count  # with the AGPRs
    sgpr_count: _Count
    wavefront_size: Literal[32, 64]
    group_segment_fixed_size: _Count
    private_segment_fixed_size: _Count
    max_flat_workgroup_size: Annotated[int, Meta(ge=1, le=1 << 16)] = MAX_WORKGROUP_SIZE
    reqd_workgroup_size: tuple[_Count, _Count, _Count] | None = None
    agpr_count: _Count | None = None
    vgpr_spill_count: _Count | None = None
    sgpr_spill_count: _Count | None = None
    uses_dynamic_stack: bool | None = None


class _Metadata(Struct):
    target: str = field(name="amdhsa.target", default="")
    kernels: list[KernelMetadata] = field(name="amdhsa.kernels", default=[])


class BuiltKernel(Struct):
    metadata: KernelMetadata
    target: Subtarget
    allocated_vgprs: int  # what the hardware is told to give it, which may be more than it uses
    fingerprint: str | None = None
    size: int = 0  # of its code in an object


class CodeObject(Struct, kw_only=True):
    target_id: str  # such as gfx90a:xnack+
    kernels: list[BuiltKernel]
    llvm_version: str = ""
    uses_dynamic_lds: bool = False
    dynamic_lds_bytes: int | None = None  # where Triton has recorded them
    configuration: str | None = None
    code: bytes | str | None = None  # the file or the assembly, where its kernels are to be timed


def read_code_object(data: bytes) -> CodeObject:
    """Reads the kernels of an ELF file. Raises InputError."""
    elf = ElfFile(data)
    notes = list(elf.notes(b"AMDGPU", _METADATA_NOTE))
    version = _FIRST_VERSION + elf.abi_version
    try:
        parts = [msgspec.msgpack.decode(note, type=_Metadata) for note in notes]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"a code object with damaged metadata: {error}") from None
    if not any(part.kernels for part in parts):
        raise Unusable("a code object with no HSA kernel in its metadata, or stripped of that")
    if version not in _VERSIONS:
        raise InputError(f"a code object of version {version}; versions 4 to 6 can be read")
    target_id, symbols = _target_id(parts), elf.symbols()
    comments = b"".join(elf.content(each) for each in elf.sections if each.name == ".comment")
    return CodeObject(
        target_id=target_id,
        kernels=[_kernel(each, target_id, data, symbols) for p in parts for each in p.kernels],
        llvm_version=_producer(comments),
        uses_dynamic_lds=any(b"dynamic_lds_size" in n or b"dynamic_shared" in n for n in notes),
    )


def read_assembly(text: str) -> CodeObject:
    """Reads the kernels from the text of a code object. Raises InputError."""
    parts = metadata_in(text, _Metadata)
    if not any(part.kernels for part in parts):
        if ".amdhsa_kernel" in text:
            raise InputError("assembly that is cut short or lacks its .amdgpu_metadata")
        raise Unusable("assembly with no HSA kernel in its metadata")
    parts += [_Metadata(target=each) for each in _TARGET_DIRECTIVE.findall(text)]
    target_id, descriptors, kernels = _target_id(parts), descriptors_in(text), []
    for metadata in (each for part in parts for each in part.kernels):
        said = descriptors.get(metadata.name, {})
        target = _target(target_id, metadata, said.get("workgroup_processor_mode") != 0)
        kernels.append(BuiltKernel(metadata, target, said.get("next_free_vgpr", 0)))
    return CodeObject(
        target_id=target_id,
        kernels=kernels,
        llvm_version=_producer(text.encode()),
        uses_dynamic_lds="dynamic_lds_size" in text or "dynamic_shared" in text,
        code=text,
    )


def abis_of(code: bytes | str) -> dict[str, KernelAbi]:
    """By kernel, from a code object that has been read, or from assembly. Raises InputError."""
    if isinstance(code, str):
        said = descriptors_in(code)
        return {n: abi_of(each, said.get(n, {})) for n, each in signatures_in(code).items()}
    elf, abis = ElfFile(code), {}
    symbols = elf.symbols()
    for note in elf.notes(b"AMDGPU", _METADATA_NOTE):
        try:
            signatures = msgspec.msgpack.decode(note, type=Signatures).kernels
        except msgspec.DecodeError as error:
            raise InputError(f"a code object with damaged metadata: {error}") from None
        for each in signatures:
            abis[each.name] = abi_of(each, _directives(code, symbols[each.symbol.encode()][0]))
    return abis


def _directives(data: bytes, start: int) -> dict[str, int]:
    """What a kernel descriptor says of the first registers, as assembly would say it."""
    _, second, properties, preloaded = _DESCRIPTOR.unpack_from(data, start)
    return {
        **{f"user_sgpr_{name}": properties >> bit & 1 for bit, name in enumerate(USER_SGPRS)},
        **{f"system_sgpr_workgroup_id_{a}": second >> 7 + at & 1 for at, a in enumerate("xyz")},
        "user_sgpr_count": second >> 1 & 31,
        "system_vgpr_workitem_id": second >> 11 & 3,
        "user_sgpr_kernarg_preload_length": preloaded & 127,
        "user_sgpr_kernarg_preload_offset": preloaded >> 7,
    }


def newest_version(versions: Iterable[str]) -> str:
    return max(versions, key=lambda each: list(map(int, re.findall(r"\d+", each))), default="")


def _producer(comments: bytes) -> str:
    """The version of the LLVM that made it.

    Each linked library of bitcode names its clang too, and none is newer than its reader.
    """
    found = _PRODUCER.findall(comments)
    compilers = [each for each in found if each[0] != b"LLD"]
    return newest_version(version.decode() for _, version in compilers or found)


def _target_id(parts: list[_Metadata]) -> str:
    found = _TARGET_ID.search(next((part.target for part in parts if part.target), ""))
    if found is None:
        raise InputError("its metadata names no GPU")
    return found[0]


def _target(target_id: str, metadata: KernelMetadata, spans_two_cus: bool) -> Subtarget:
    features = ["+wavefrontsize64"] * (metadata.wavefront_size == 64)
    return subtarget(target_id, ",".join(features + ["+cumode"] * (not spans_two_cus)))


def _kernel(
    metadata: KernelMetadata, target_id: str, data: bytes, symbols: dict[bytes, tuple[int, int]]
) -> BuiltKernel:
    start, _ = symbols.get(metadata.symbol.encode(), (-1, -1))
    if not 0 <= start <= len(data) - _DESCRIPTOR.size:
        raise InputError(f"a code object that is stripped of the descriptor of {metadata.name!r}")
    resources, *_ = _DESCRIPTOR.unpack_from(data, start)
    target = _target(target_id, metadata, resources & _WGP_MODE != 0)
    first, end = symbols.get(metadata.name.encode(), (0, 0))
    code = hashlib.blake2b(data[first:end], digest_size=8).hexdigest() if first < end else None
    allocated = ((resources & 63) + 1) * _vgprs_per_block(target)
    return BuiltKernel(metadata, target, allocated, code, end - first)


def _vgprs_per_block(target: Subtarget) -> int:
    if target.addressable_arch_vgprs > 256:
        return 16
    return 8 if target.unified_file or target.wave_size == 32 else 4
