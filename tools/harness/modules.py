"""Finding modules, and having llc lower them to the MIR that its scheduler would get."""

import argparse
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Final, NamedTuple

from scheduler_core.ir.module import IrModule
from scheduler_core.mir.module import Document, MirModule, split_module
from scheduler_core.shard.splitter import split_ir
from scheduler_core.target.module_target import ModuleTarget
from worker.llvm.toolchain import Llc

_SUFFIXES: Final = (".bc", ".ll", ".mir")
_TARGET_CPU: Final = re.compile(r'"target-cpu"="([^"]+)"')


class Lowered(NamedTuple):
    """A module or a shard of it, as llc leaves it just before scheduling."""

    mcpu: str
    mir: MirModule
    ir: IrModule
    user_hints: dict[str, dict[str, str]]


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="*", type=Path, help=".bc, .ll or .mir files, or folders")
    parser.add_argument("--llc", type=Path, help="default: llc-22 on PATH")
    parser.add_argument("--mcpu", help='for inputs without a "target-cpu"')


def find_llc(path: Path | None) -> Llc:
    found = shutil.which(path or "llc-22")
    if found is None:
        raise SystemExit(f"cannot find {path or 'llc-22'}")
    return Llc(Path(found))


def find_modules(inputs: Sequence[Path]) -> Iterator[Path]:
    for path in inputs:
        if not path.exists():
            raise SystemExit(f"{path}: no such file or folder")
        if not path.is_dir():
            yield path
            continue
        for found in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in found.relative_to(path).parts)
            if found.suffix in _SUFFIXES and not hidden:
                yield found


def kernel_modules(paths: Sequence[Path]) -> list[Path]:
    """The modules without libclc, which has no kernel and would take most of the time."""
    return [path for path in find_modules(paths) if path.parent.name != "libclc"]


def gpu_of(module: Path) -> str:
    """Corpus files are named NAME.GPU.bc."""
    return module.suffixes[-2][1:]


def read_module(llc: Llc, path: Path, mcpu: str | None) -> tuple[str, str]:
    """The text of a module, and its GPU."""
    text = path.read_text() if path.suffix == ".mir" else llc.read_ir(path.read_bytes())
    stated = _TARGET_CPU.search(text)
    if stated is not None:
        return text, stated.group(1)
    if mcpu is None:
        raise SystemExit(f"{path} names no GPU: pass --mcpu")
    return text, mcpu


def lower(llc: Llc, text: str, mcpu: str, flags: Sequence[str] = ()) -> MirModule:
    return split_module(llc.lower(text, ModuleTarget(mcpu), flags))


def lower_in_shards(llc: Llc, text: str, mcpu: str, flags: Sequence[str] = ()) -> Iterator[Lowered]:
    """Cut IR as `submit` does; llc takes hours to print a large module's MIR. MIR passes as is."""
    if text.startswith("---"):
        mir = split_module(text)
        yield Lowered(mcpu, mir, IrModule(mir.ir_text()), {})
        return
    splitter = split_ir(text, False)
    groups = {group.number: group for group in splitter.groups()}
    for units in splitter.batches(list(groups), None):
        cut = splitter.cut(units)
        mir = lower(llc, cut.text, mcpu, flags)
        owned = {name for unit in units for name in groups[unit].functions}
        mir.documents = [document for document in mir.documents if document.name in owned]
        yield Lowered(mcpu, mir, IrModule(mir.ir_text()), cut.user_hints)


def function_info(document: Document, key: str) -> str:
    """A field of `machineFunctionInfo`."""
    found = re.search(rf"^  {key}: +(.*)$", document.text, re.MULTILINE)
    if found is None:
        raise SystemExit(f"the MIR of {document.name} has no {key}")
    return found.group(1)
