"""What the metadata of code says of each kernel, whether it is YAML or MessagePack.

The keys are those of LLVM's "User Guide for AMDGPU Backend".
"""

from collections.abc import Collection
from contextlib import suppress
from typing import Annotated, Final, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from scheduler_core.asm.block_yaml import load_yaml
from scheduler_core.asm.descriptor import Descriptor
from scheduler_core.asm.expressions import constant_value
from scheduler_core.errors import InputError
from scheduler_core.target.abi import Argument, KernelAbi
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE

Count = Annotated[int, Meta(ge=0, le=1 << 32)]

# Their values are names, even if they look like numbers.
_NAMES: Final = (".name", ".symbol", ".entry_point", ".entry_point_symbol")


def _dotted(name: str) -> str:
    return f".{name}"


class KernelMetadata(Struct, rename=_dotted):
    name: str
    symbol: str  # of its descriptor; empty for a shader, which has none
    vgpr_count: Count  # with the AGPRs
    sgpr_count: Count
    wavefront_size: Literal[32, 64]
    group_segment_fixed_size: Count
    private_segment_fixed_size: Count
    max_flat_workgroup_size: Annotated[int, Meta(ge=1, le=1 << 16)] = MAX_WORKGROUP_SIZE
    reqd_workgroup_size: tuple[Count, Count, Count] | None = None
    agpr_count: Count | None = None
    vgpr_spill_count: Count | None = None
    sgpr_spill_count: Count | None = None
    uses_dynamic_stack: bool | None = None

    def abi(self) -> KernelAbi:
        """What is known of its launch without its arguments and its descriptor."""
        required = self.reqd_workgroup_size
        is_sound = required and 0 < required[0] * required[1] * required[2] <= MAX_WORKGROUP_SIZE
        return KernelAbi(
            required_size=required if is_sound else None,
            largest_size=min(self.max_flat_workgroup_size, MAX_WORKGROUP_SIZE),
        )


class ArgumentMetadata(Struct, rename=_dotted):
    offset: Count
    size: Count
    value_kind: str


class KernelWithArguments(KernelMetadata):
    """Arguments are most of the metadata, and only timing needs them. So others skip them."""

    args: list[ArgumentMetadata] = []

    def abi_with(self, descriptor: Descriptor) -> KernelAbi:
        return self.abi()._replace(
            arguments=tuple(Argument(a.offset, a.size, a.value_kind) for a in self.args),
            user_sgprs=descriptor.user_sgprs,
            user_sgpr_count=descriptor.user_sgpr_count,
            group_ids=descriptor.group_ids,
            item_dimensions=descriptor.item_dimensions,
            preloaded=descriptor.preloaded,
            vector_registers=descriptor.vector_registers,
        )


class HardwareStage(Struct, rename=_dotted):
    """One shader of a pipeline for PAL. Before version 3, some of this is in registers."""

    vgpr_count: Count
    sgpr_count: Count
    entry_point: str = ""
    entry_point_symbol: str = ""
    agpr_count: Count | None = None
    scratch_memory_size: Count = 0
    lds_size: Count | None = None
    wavefront_size: Literal[32, 64] | None = None
    wgp_mode: bool | None = None
    threadgroup_dimensions: tuple[Count, Count, Count] | None = None


class Pipeline(Struct, rename=_dotted):
    hardware_stages: dict[str, HardwareStage] = {}
    registers: dict[int, int] = {}


_T = TypeVar("_T")
_Kernel = TypeVar("_Kernel", bound=KernelMetadata)


class Metadata(Struct, Generic[_Kernel]):
    """One document. A linker leaves one for each of its objects."""

    target: str = field(name="amdhsa.target", default="")
    kernels: list[_Kernel] = field(name="amdhsa.kernels", default=[])
    pipelines: list[Pipeline] = field(name="amdpal.pipelines", default=[])


class _Entries(Struct):
    kernels: list[msgspec.Raw] = field(name="amdhsa.kernels", default=[])


def metadata_of_note(note: bytes) -> Metadata[KernelMetadata]:
    """Reads the MessagePack of a code object. Raises InputError."""
    return _decoded(note, Metadata[KernelMetadata])


def kernels_with_arguments(note: bytes, names: Collection[str]) -> list[KernelWithArguments]:
    """The kernels with these names. The arguments of others are not decoded. Raises InputError."""
    entries = zip(metadata_of_note(note).kernels, _decoded(note, _Entries).kernels, strict=True)
    return [_decoded(raw, KernelWithArguments) for kernel, raw in entries if kernel.name in names]


def _decoded(data: bytes | msgspec.Raw, kind: type[_T]) -> _T:
    try:
        return msgspec.msgpack.decode(data, type=kind, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"a code object with damaged metadata: {error}") from None


def metadata_of_yaml(text: str, kind: type[_Kernel]) -> Metadata[_Kernel]:
    """Reads a document from assembly. Raises InputError."""
    document = load_yaml(text)
    wanted: type[Metadata[_Kernel]] = Metadata[kind]  # type: ignore[valid-type]
    try:
        with suppress(msgspec.ValidationError):
            return msgspec.convert(document, wanted, strict=False)
        return msgspec.convert(_with_numbers(document), wanted, strict=False)
    except (ValueError, RecursionError) as error:
        raise InputError(f"assembly with damaged metadata: {error}") from None


def _with_numbers(node: object) -> object:
    """Reads the numbers that msgspec does not: hexadecimal ones, and PAL's `0x2e12 (NAME)`."""
    if isinstance(node, list):
        return [_with_numbers(each) for each in node]
    if isinstance(node, dict):
        return {
            _with_numbers(key): value if key in _NAMES else _with_numbers(value)
            for key, value in node.items()
        }
    is_number = isinstance(node, str) and node[:1].isdigit()
    value = constant_value(str(node).partition(" (")[0]) if is_number else None
    return node if value is None else value
