"""Opens every wrapping around a module: compression, bundles, objects and archives."""

import io
import re
from collections.abc import Iterator
from typing import Final, Literal

from msgspec import Struct
from msgspec.structs import replace

from scheduler_core.errors import InputError
from submit.inputs import offload
from submit.inputs.compression import gunzip, unzstd
from submit.inputs.content import BUNDLE_MAGIC, form_of

_DEEPEST: Final = 8
_BUNDLE_SECTION: Final = BUNDLE_MAGIC.decode()
_DEVICE_SECTIONS: Final = (".llvm.offloading", ".hip_fatbin")
_BITCODE_SECTIONS: Final = (".llvmbc", ".llvm.lto")
_GPU_IN_TARGET: Final = re.compile(r"-(gfx[0-9a-f]+(?:(?:-[0-9]+)?-generic)?)(?::|$)")


class Payload(Struct, frozen=True, kw_only=True):
    """Something found in a file that is no container itself."""

    form: Literal["bitcode", "ir", "mir", "code-object", "host", "empty", "unknown", "damaged"]
    data: bytes = b""
    member: str = ""  # of an archive
    mcpu: str | None = None  # as its container says
    prelink: bool = False  # device code that waits for the linker
    cause: str = ""  # why it is damaged


def unpack(data: bytes) -> Iterator[Payload]:
    """Damage in one part of a container becomes a payload, and hides no other part."""
    return _open(data, Payload(form="unknown"), 0)


def _open(data: bytes, outer: Payload, depth: int) -> Iterator[Payload]:
    try:
        if depth > _DEEPEST:
            raise InputError(f"containers nested more than {_DEEPEST} deep")
        yield from _contents(data, outer, depth + 1)
    except InputError as error:
        yield replace(outer, form="damaged", cause=str(error))


def _contents(data: bytes, outer: Payload, depth: int) -> Iterator[Payload]:
    match form := form_of(data):
        case "gzip":
            yield from _open(gunzip(data), outer, depth)
        case "zstd":
            yield from _open(unzstd(data), outer, depth)
        case "bundle" | "compressed-bundle":
            yield from _device_images(offload.bundled_images(data), outer, depth)
        case "text-bundle":
            yield from _device_images(offload.text_images(data), outer, depth)
        case "offload-binary":
            yield from _device_images(offload.packaged_images(data), outer, depth)
        case "archive":
            for name, member in _members(data):
                yield from _open(member, replace(outer, member=name), depth)
        case "elf":
            yield from _object_contents(data, outer, depth)
        case _:
            yield replace(outer, form=form, data=data)


def _device_images(images: offload.Images, outer: Payload, depth: int) -> Iterator[Payload]:
    found = False
    for target, image in images:
        if not target or "amdgcn" in target or "amdgpu" in target:
            found = True
            gpu = _GPU_IN_TARGET.search(target)
            yield from _open(image, replace(outer, mcpu=gpu[1] if gpu else None), depth)
    if not found:
        yield replace(outer, form="host")


def _members(data: bytes) -> Iterator[tuple[str, bytes]]:
    import arpy

    if data.startswith(b"!<thin>"):
        raise InputError("a thin archive holds only the names of its members; submit those")
    seen: dict[str, int] = {}
    try:
        for member in arpy.Archive(fileobj=io.BytesIO(data)):
            name = member.header.name.decode(errors="backslashreplace")
            seen[name] = seen.get(name, 0) + 1
            yield name if seen[name] == 1 else f"{name}#{seen[name]}", member.read()
    except (arpy.ArchiveFormatError, OSError, ValueError) as error:
        raise InputError(f"truncated or damaged archive: {error}") from error


def _object_contents(data: bytes, outer: Payload, depth: int) -> Iterator[Payload]:
    is_device, sections = _sections(data)
    if is_device:
        bitcode = [sections[name] for name in _BITCODE_SECTIONS if sections.get(name)]
        if bitcode:
            yield from _open(bitcode[0], outer, depth)
        else:
            yield replace(outer, form="code-object")
        return
    relocatable = replace(outer, prelink=True)
    embedded = [name for name in _DEVICE_SECTIONS if sections.get(name)]
    for name in embedded:
        yield from _open(sections[name], relocatable, depth)
    if not embedded:
        bundled = (item for item in sections.items() if item[0].startswith(_BUNDLE_SECTION))
        yield from _device_images(bundled, relocatable, depth)


def _sections(data: bytes) -> tuple[bool, dict[str, bytes]]:
    """Whether the ELF file is for an AMD GPU, and those of its sections that may hold IR."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    wanted = (_BUNDLE_SECTION, *_DEVICE_SECTIONS, *_BITCODE_SECTIONS)
    try:
        elf = ELFFile(io.BytesIO(data))
        sections = {s.name: s.data() for s in elf.iter_sections() if s.name.startswith(wanted)}
    except (ELFError, OverflowError, ValueError) as error:
        raise InputError("truncated or damaged ELF file") from error
    return elf["e_machine"] == "EM_AMDGPU", sections
