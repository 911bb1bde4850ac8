"""The real assembler's word on inline assembly."""

from pathlib import Path

import pytest

from scheduler_core.target.module_target import ModuleTarget
from tests.support.llc import tool
from worker.llvm.assembler import inline_assembly_messages
from worker.llvm.discovery import open_program
from worker.llvm.program import identify


@pytest.mark.parametrize("program", ["llc-19", "llc-22", "clang-22"])
@pytest.mark.parametrize(
    ("mcpu", "wave_size", "valid", "invalid"),
    [
        ("gfx90a", 64, "v_add_f64 v[2:3], v[0:1], 1.0", "v_add_f64 v[1:2], v[4:5], 1.0"),
        ("gfx1100", 64, "v_cmp_eq_u32 s[0:1], v0, v1", "v_cmp_eq_u32 s0, v0, v1"),
        ("gfx1100", 32, 'v_cmp_eq_u32 s0, v0, v1 ; "é"', "v_cmp_eq_u32 s[0:1], v0, v1"),
    ],
)
def test_it_objects_to_registers_that_a_statement_cannot_have(
    program, mcpu, wave_size, valid, invalid
):
    llc = open_program(identify(Path(tool(program))))

    def messages(statement):
        function = f"\ts_nop 0\n\t;;#ASMSTART\n\t{statement}\n\t;;#ASMEND\n"
        return inline_assembly_messages(llc, function, ModuleTarget(mcpu), wave_size)

    assert not messages(valid)
    assert messages(invalid)
