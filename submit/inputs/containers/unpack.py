"""Opens every wrapping around a module: compression, bundles, objects and archives."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final, Literal

from msgspec import Struct
from msgspec.structs import replace

from scheduler_core.errors import InputError, Unusable
from submit.inputs.containers import kpack, offload
from submit.inputs.containers.compression import gunzip, inner_head, unzstd
from submit.inputs.content import (
    BUNDLE_MAGIC,
    Data,
    as_stream,
    check_size,
    form_of,
    map_file,
)
from worker.code.elf import NO_BITS, ElfFile

_DEEPEST: Final = 8
_BUNDLE_SECTION: Final = BUNDLE_MAGIC.decode()
_DEVICE_SECTIONS: Final = (".llvm.offloading", ".hip_fatbin")
_BITCODE_SECTIONS: Final = (".llvmbc", ".llvm.lto")
_GPU_IN_TARGET: Final = re.compile(r"-(gfx[0-9a-f]+(?:(?:-[0-9]+)?-generic|-strict)?)(?::|$)")
_SPIR_V: Final = "SPIR-V, which is compiled only when it is loaded; build for a GPU by name"


class Payload(Struct, frozen=True, kw_only=True):
    """Something found in a file that is no container itself."""

    form: Literal[
        "bitcode", "ir", "mir", "assembly", "code-object", "foreign", "empty", "unknown", "damaged"
    ]
    data: bytes = b""
    member: str = ""  # of an archive
    mcpu: str | None = None  # as its container says
    prelink: bool = False  # device code that waits for the linker
    cause: str = ""  # why it is damaged or foreign
    path: Path | None = None  # of the outermost file


def unpack(data: Data, path: Path | None = None) -> Iterator[Payload]:
    """Takes containers apart, down to their modules and code objects.

    Damage in one part of a container becomes a payload, and hides no other part. `path` is that
    of the file, from which a library's kpack archives are found.
    """
    return _open(data, Payload(form="unknown", path=path), 0)


def could_be_ours(data: Data) -> bool:
    """Whether its first bytes are those of an input, so that nothing else is ever unpacked."""
    return form_of(inner_head(data)) not in ("empty", "unknown")


def _open(data: Data, outer: Payload, depth: int) -> Iterator[Payload]:
    try:
        if depth > _DEEPEST:
            raise InputError(f"containers nested more than {_DEEPEST} deep")
        yield from _contents(data, outer, depth + 1)
    except Unusable as error:
        yield replace(outer, form="foreign", cause=str(error))
    except InputError as error:
        yield replace(outer, form="damaged", cause=str(error))


def _contents(data: Data, outer: Payload, depth: int) -> Iterator[Payload]:
    match form := form_of(data):
        case "gzip" | "zstd" if outer.member and not could_be_ours(data):
            yield outer
        case "gzip":
            yield from _open(gunzip(data), outer, depth)
        case "zstd":
            yield from _open(unzstd(data), outer, depth)
        case "bundle" | "compressed-bundle":
            yield from _device_images(offload.bundled_images(data), outer, depth)
        case "text-bundle":
            yield from _device_images(offload.text_images(data[:]), outer, depth)
        case "offload-binary":
            yield from _device_images(offload.packaged_images(data[:]), outer, depth)
        case "archive":
            for name, member in _members(data):
                yield from _open(member, replace(outer, member=name), depth)
        case "kpack":
            for entry in kpack.entries(data):
                yield from _entry(entry, replace(outer, member=entry.binary), depth)
        case "spir-v":
            raise Unusable(_SPIR_V)
        case "elf":
            yield from _object_contents(data, outer, depth)
        case _:
            check_size(len(data))
            yield replace(outer, form=form, data=data[:])


def _device_images(images: offload.Images, outer: Payload, depth: int) -> Iterator[Payload]:
    found = False
    for target, image in images:
        if not target or "amdgcn" in target or "amdgpu" in target:
            found = True
            if "spirv" in target:
                yield replace(outer, form="foreign", cause=_SPIR_V)
                continue
            gpu = _GPU_IN_TARGET.search(target)
            yield from _open(image, replace(outer, mcpu=gpu[1] if gpu else None), depth)
    if not found:
        raise Unusable("not an AMDGPU module: it holds no AMDGPU device code")


def _entry(entry: kpack.Entry, outer: Payload, depth: int) -> Iterator[Payload]:
    try:
        yield from _device_images(iter([(f"amdgcn-{entry.target}", entry.read())]), outer, depth)
    except InputError as error:
        yield replace(outer, form="damaged", cause=str(error))


def _moved_code(reference: kpack.Reference, outer: Payload, depth: int) -> Iterator[Payload]:
    found = False
    for archive in reference.archives(outer.path.resolve()) if outer.path else ():
        try:
            with archive.open("rb") as stream:
                data = map_file(stream)
            entries = list(kpack.entries(data)) if form_of(data) == "kpack" else []
        except (InputError, OSError) as error:
            found = True
            yield replace(outer, form="damaged", cause=f"{archive.name}: {error}")
            continue
        for entry in entries:
            if entry.binary == reference.kernel_name:
                found = True
                yield from _entry(entry, outer, depth)
    if not found:
        places = " or ".join(reference.kpack_search_paths)
        raise Unusable(f"its device code is in {places}; install ROCm's package for your GPU")


def _members(data: Data) -> Iterator[tuple[str, bytes]]:
    import arpy

    if data[:7] == b"!<thin>":
        raise InputError("a thin archive holds only the names of its members; submit those")
    seen: dict[str, int] = {}
    try:
        for member in arpy.Archive(fileobj=as_stream(data)):
            name = member.header.name.decode(errors="backslashreplace")
            seen[name] = seen.get(name, 0) + 1
            yield name if seen[name] == 1 else f"{name}#{seen[name]}", member.read()
    except (arpy.ArchiveFormatError, OSError, ValueError) as error:
        raise InputError(f"truncated or damaged archive: {error}") from error


def _object_contents(data: Data, outer: Payload, depth: int) -> Iterator[Payload]:
    elf = ElfFile(data)
    sections = {each.name: each for each in elf.sections if each.start < each.end}
    if elf.is_for_gpu:
        bitcode = [sections[name] for name in _BITCODE_SECTIONS if name in sections]
        if bitcode:
            yield from _open(elf.content(bitcode[0]), outer, depth)
        else:
            yield replace(outer, form="code-object", data=data[:])
        return
    if reference := sections.get(kpack.REFERENCE_SECTION):
        yield from _moved_code(kpack.read_reference(elf.content(reference)), outer, depth)
        return
    relocatable = replace(outer, prelink=True)
    embedded = [sections[name] for name in _DEVICE_SECTIONS if name in sections]
    for section in embedded:
        if section.kind == NO_BITS:
            raise Unusable("stripped of its device code, as a file of debug information is")
        if form_of(data[section.start : section.start + len(BUNDLE_MAGIC)]).endswith("bundle"):
            images = offload.bundled_images(data, section.start, section.end)
            yield from _device_images(images, relocatable, depth)
        else:
            yield from _open(elf.content(section), relocatable, depth)
    if not embedded and ".nv_fatbin" in sections:
        raise Unusable("its device code is for NVIDIA's GPUs")
    if not embedded:
        bundled = [each for each in sections.values() if each.name.startswith(_BUNDLE_SECTION)]
        images = ((each.name, elf.content(each)) for each in bundled)
        yield from _device_images(images, relocatable, depth)
