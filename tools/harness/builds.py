"""Builds as users run them, each with the IR that they would submit for it."""

import io
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Final, NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from submit.inputs.containers.offload import bundled_images
from tools.harness.modules import gpu_of
from tools.harness.oracle import LLC

CLANG: Final = "clang++-22"
_USAGE: Final = "kernel-resource-usage"
# clang ends the name of a static kernel with a hash of its command line.
_COMMAND_HASH: Final = re.compile(r"\.(?:intern|static)\.\w+")


class Built(NamedTuple):
    code: dict[str, bytes]  # by function
    messages: str


class Build(NamedTuple):
    ir: list[Path]
    command: list[str]
    usage_flags: tuple[str, ...]  # which ask for each kernel's figures

    def run(self, output: Path, *flags: str) -> Built:
        messages = _run([*self.command, *self.usage_flags, *flags, "-o", str(output)])
        return Built(device_code(output.read_bytes()), _COMMAND_HASH.sub("", messages))


def llc_build(module: Path) -> Build:
    command = [LLC, "-O3", f"-mcpu={gpu_of(module)}", "-filetype=obj", str(module)]
    return Build([module], command, (f"-pass-remarks-analysis={_USAGE}",))


def clang_build(source: Path, flags: Sequence[str], folder: Path) -> Build:
    """A build of host and device in one command. `flags` name one GPU."""
    command, ir = [CLANG, *flags, "-x", "hip", "-c", str(source)], folder / f"{source.stem}.bc"
    _run([*command, "--offload-device-only", "-emit-llvm", "-o", str(ir)])
    return Build([ir], command, (f"-Rpass-analysis={_USAGE}",))


def rdc_build(sources: Sequence[Path], flags: Sequence[str], folder: Path) -> Build:
    """The link, which makes the device's code. It leaves the HIP runtime unresolved."""
    objects = [str(folder / f"{source.stem}.o") for source in sources]
    for source, output in zip(sources, objects, strict=True):
        _run([CLANG, *flags, "-fgpu-rdc", "-x", "hip", "-c", str(source), "-o", output])
    link = [CLANG, *flags, "-fgpu-rdc", "--hip-link", "-no-hip-rt", "-shared", *objects]
    link += ["-Xoffload-linker", "--emit-relocs"]
    _run([*link, "--save-temps", "-o", "saved.so"], folder)
    ir = sorted(folder.glob("*.precodegen.bc"))  # lld makes code in several partitions
    return Build(ir, link, ("-Xoffload-linker", f"-mllvm=-pass-remarks-analysis={_USAGE}"))


def device_code(data: bytes) -> dict[str, bytes]:
    """Each function's bytes without those that a link fills in, from a code object or its host."""
    file = ELFFile(io.BytesIO(data))
    if bundle := file.get_section_by_name(".hip_fatbin"):
        (image,) = (image for target, image in bundled_images(bundle.data()) if "amdgcn" in target)
        return device_code(image)
    symbols = file.get_section_by_name(".symtab")
    assert isinstance(symbols, SymbolTableSection)
    # The distance to a constant or a callee changes with the size of any function in between.
    relocations, bare = file.get_section_by_name(".rela.text"), bytearray(data)
    if isinstance(relocations, RelocationSection):
        text = file.get_section(relocations["sh_info"])
        for each in relocations.iter_relocations():
            start = text["sh_offset"] + each["r_offset"] - text["sh_addr"]
            bare[start : start + 4] = bytes(4)
    code = {}
    for symbol in symbols.iter_symbols():
        if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_size"]:
            text = file.get_section(symbol["st_shndx"])
            start = text["sh_offset"] + symbol["st_value"] - text["sh_addr"]
            code[stable_name(symbol.name)] = bytes(bare[start : start + symbol["st_size"]])
    return code


def stable_name(symbol: str) -> str:
    return _COMMAND_HASH.sub("", symbol)


def _run(command: Sequence[str], folder: Path | None = None) -> str:
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)}\n{done.stderr[-2000:]}")
    return done.stdout + done.stderr
