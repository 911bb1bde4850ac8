"""Asks a toolchain's assembler about inline assembly, which a compile to text passes on unread."""

import re
from typing import Final

from scheduler_core.asm.function import inline_assembly_in
from scheduler_core.target.limits import DEFAULT_TRIPLE
from scheduler_core.target.module_target import ModuleTarget
from scheduler_core.text import code_bytes
from worker.llvm.toolchain import TO_OBJECT, Llc
from worker.process.child_process import run_program

_MESSAGE: Final = re.compile(r"\b(?:warning|error): (?:<inline asm>:\d+:\d+: )?(.*)")
_ESCAPED: Final = re.compile(rb'[^ -~]|["\\]')


def inline_assembly_messages(
    llc: Llc, function: str, target: ModuleTarget, wave_size: int
) -> set[str]:
    """Its warnings and errors. A statement may be valid with some registers only."""
    statements = "\n".join(inline_assembly_in(function)).strip()
    if not statements:
        return set()
    quoted = _ESCAPED.sub(lambda byte: b"\\%02X" % byte[0][0], code_bytes(statements)).decode()
    module = f'target triple = "{DEFAULT_TRIPLE}"\nmodule asm "{quoted}"\n'
    flags = [TO_OBJECT, f"-mattr=+wavefrontsize{wave_size}"]
    return set(_MESSAGE.findall(run_program(*llc.invocation(module, target, flags)).stderr))
