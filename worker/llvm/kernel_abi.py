"""What assembly says of each kernel's launch, in its descriptor and its metadata."""

import re
from collections.abc import Mapping
from typing import Annotated, Final, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from scheduler_core.errors import InputError
from scheduler_core.target.abi import USER_SGPRS, Argument, KernelAbi
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE

_Size = Annotated[int, Meta(ge=0, le=1 << 32)]
_T = TypeVar("_T")
_DIRECTIVE: Final = re.compile(
    r"\.amdhsa_(\w+)[ \t]+(0x[0-9a-f]{1,8}|0|[1-9]\d{0,9})[ \t]*(?:;|//|\n)"
)


class ArgumentMetadata(Struct, rename=lambda name: f".{name}"):
    offset: _Size
    size: _Size
    value_kind: str


class Signature(Struct, rename=lambda name: f".{name}"):
    name: str
    symbol: str  # of its descriptor
    args: list[ArgumentMetadata] = []
    max_flat_workgroup_size: Annotated[int, Meta(ge=1, le=1 << 16)] = MAX_WORKGROUP_SIZE
    reqd_workgroup_size: tuple[_Size, _Size, _Size] | None = None


class Signatures(Struct):
    kernels: list[Signature] = field(name="amdhsa.kernels", default=[])


def metadata_in(assembly: str, kind: type[_T]) -> list[_T]:
    """The documents of metadata. Raises InputError."""
    import yaml

    try:
        # This loader makes only strings, so that a kernel called `null` keeps its name.
        documents = [
            yaml.load(each, yaml.CBaseLoader) for each in _blocks(assembly, "amdgpu_metadata")
        ]
        return [msgspec.convert(each, kind, strict=False) for each in documents]
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"assembly with damaged metadata: {error}".partition("\n")[0]) from None


def descriptors_in(assembly: str) -> dict[str, dict[str, int]]:
    """By kernel, those of its directives that are plain numbers."""
    found = {}
    for block in _blocks(assembly, "amdhsa_kernel"):
        name, _, body = block.partition("\n")
        said = {key: int(value, 0) for key, value in _DIRECTIVE.findall(body)}
        found[name.partition(";")[0].strip().strip('"')] = said
    return found


def signatures_in(assembly: str) -> dict[str, Signature]:
    """By kernel. Raises InputError."""
    return {each.name: each for part in metadata_in(assembly, Signatures) for each in part.kernels}


def abi_of(signature: Signature, said: Mapping[str, int]) -> KernelAbi:
    """`said` has the descriptor's fields, by the names of their directives."""
    user_sgprs = tuple(name for name in USER_SGPRS if said.get(f"user_sgpr_{name}"))
    x, y, z = (bool(said.get(f"system_sgpr_workgroup_id_{a}", a == "x")) for a in "xyz")
    required = signature.reqd_workgroup_size
    is_sound = required and 0 < required[0] * required[1] * required[2] <= MAX_WORKGROUP_SIZE
    return KernelAbi(
        arguments=tuple(Argument(a.offset, a.size, a.value_kind) for a in signature.args),
        user_sgprs=user_sgprs,
        user_sgpr_count=said.get("user_sgpr_count", 0),
        group_ids=(x, y, z),
        item_dimensions=1 + min(said.get("system_vgpr_workitem_id", 0), 2),
        preloaded=(
            said.get("user_sgpr_kernarg_preload_offset", 0),
            said.get("user_sgpr_kernarg_preload_length", 0),
        ),
        required_size=required if is_sound else None,
        largest_size=min(signature.max_flat_workgroup_size, MAX_WORKGROUP_SIZE),
        vector_registers=said.get("next_free_vgpr", 0),
    )


def _blocks(assembly: str, directive: str) -> list[str]:
    """The text between each such directive and its end, in whole lines."""
    *closed, _ = assembly.split(f".end_{directive}")
    return [each.rpartition(f".{directive}")[2].rpartition("\n")[0] + "\n" for each in closed]
