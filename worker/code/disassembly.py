"""Runs llvm-objdump on some of the kernels of a code object."""

from bisect import bisect_right
from collections.abc import Collection
from pathlib import Path
from tempfile import NamedTemporaryFile

from scheduler_core.asm.disassembly import listings_of_disassembly
from scheduler_core.errors import InputError
from worker.code.code_object import BuiltKernel, code_symbol
from worker.code.elf import ElfFile
from worker.process.child_process import run_program
from worker.process.diagnose import diagnose


def disassembled(
    objdump: Path, elf: ElfFile, kernels: Collection[BuiltKernel], wave_size: int, seconds: float
) -> dict[str, str]:
    """By name, each kernel's code in the form in which llc prints it. Raises InputError.

    One with an instruction that this LLVM does not know is left out.
    """
    command = [str(objdump), "--disassemble", "--disassemble-zeroes", "--show-all-symbols", "-"]
    command.append(f"--mattr=+wavefrontsize{wave_size}")
    if any(each.name == ".debug_line" for each in elf.sections):
        command.append("--line-numbers")
    with NamedTemporaryFile(prefix="gcnsched-") as options:  # a command has no room for all names
        options.write(_choice_of_symbols(_symbols_within(kernels, elf)))
        options.flush()
        output = output_of([*command, f"@{options.name}"], elf.data[:], seconds)
    names = {code_symbol(each.metadata): each.metadata.name for each in kernels}
    sizes = {code_symbol(each.metadata): each.size for each in kernels}
    return {names[symbol]: code for symbol, code in listings_of_disassembly(output, sizes).items()}


def output_of(command: list[str], data: bytes, seconds: float) -> str:
    """What one of LLVM's tools prints for this input. Raises InputError."""
    tool = Path(command[0]).name
    try:
        done = run_program(command, data, seconds=seconds)
    except (TimeoutError, OSError) as error:
        raise InputError(f"{tool}: {error}") from None
    if done.status != 0:
        raise InputError(diagnose(tool, done.status, done.stderr)[0])
    return done.stdout


def _symbols_within(kernels: Collection[BuiltKernel], elf: ElfFile) -> list[bytes]:
    """The tool stops at any symbol that it was not asked for, such as a hand-written label."""
    spans = sorted((each.start, each.start + each.size) for each in kernels)
    starts, names = [start for start, _ in spans], []
    for name, start, _ in elf.all_symbols():
        before = bisect_right(starts, start)
        if name and before and start < spans[before - 1][1]:
            names.append(name)
    return names


def _choice_of_symbols(names: list[bytes]) -> bytes:
    """The option as a response file has it. Without it, the whole object is disassembled."""
    if any(b"," in name for name in names):
        return b""
    quoted = b",".join(names).replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    return b'"--disassemble-symbols=' + quoted + b'"'
