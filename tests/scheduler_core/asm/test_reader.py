"""The reader of assembly, held against LLVM's assembler and PyYAML."""

import random
import re
import struct
import subprocess

import pytest
import yaml

from scheduler_core.asm.block_yaml import load_llvm_style
from scheduler_core.asm.elf_flags import target_id_of
from scheduler_core.asm.expressions import Symbols, constant_value
from scheduler_core.asm.file import Directives
from scheduler_core.asm.function import read_function
from scheduler_core.asm.operands import as_llvm_prints
from scheduler_core.target.processors import PROCESSORS
from tests.support.llc import CASES, run_llc_on, tool


def llvm_mc(text, mcpu, *flags):
    command = [tool("llvm-mc-22"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", *flags]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


HAND_WRITTEN = """
  S_MOV_B32\ts0 ,s1 // s_endpgm
first: second : s_mov_b32 s[2], 3*4+1 ; /* this opens no comment
/* s_endpgm
   s_endpgm */ ds_read_b32 v1 /* ; */, v[1+1], offset: 4*16
# s_endpgm
"a label; in quotes": ds_read2_b32 v[4 : 5], v0 offset0:0x10, offset1:(1 << 5) - 1
global_load_dword v1, v[2:3], off, glc
v_accvgpr_read_b32 v0, acc[2*2]
s_add_u32 s0 s1 s2
s_mov_b32 s[3], s1
spaced : s_mov_b32 s0,s1
n = 1
s_mov_b32 s0 , s1
v_fma_f32 v0, -|v1|, -v2, -1.0 clamp
buffer_load_dword v1, v0, s[4:7], 0, offen offset:8/2
"""


def test_hand_written_instructions_are_read_as_the_assembler_prints_them():
    printed = re.findall(
        r"^\t([a-z]\w+ .*)", llvm_mc(HAND_WRITTEN, "gfx90a").decode(), re.MULTILINE
    )
    assert len(printed) == 12
    assert [as_llvm_prints(each) for each in read_function(HAND_WRITTEN).instructions()] == printed


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["1", "2", "3", "7", "0x10", "010", "-5", "~9"])
    operator = rng.choice(
        ["+", "-", "*", "|", "&", "^", "==", "<", "&&", "/ 3 +", "% 5 -", "<< 2 |"]
    )
    text = f"{random_expression(rng, depth - 1)} {operator} {random_expression(rng, depth - 1)}"
    return f"({text})" if rng.random() < 0.3 else text


def test_expressions_have_the_assemblers_values():
    rng = random.Random(1)
    expressions = [random_expression(rng, 3) for _ in range(200)]
    printed = llvm_mc("".join(f".quad {each}\n" for each in expressions), "gfx906").decode()
    values = [int(each) for each in re.findall(r"\.quad\t(-?\d+)", printed)]
    assert [constant_value(each) for each in expressions] == values


def test_a_symbol_that_changes_or_is_nested_too_deeply_has_no_value():
    text = ".set next, next + 1\n.set twice, 1\n.set twice, 2\nonce = 3\n"
    symbols = Symbols(Directives(text).symbols, None)
    assert [symbols.evaluate(each) for each in ("next", "twice", "once")] == [None, None, 3]
    assert constant_value("(" * 100_000 + "1" + ")" * 100_000) is None


def test_the_elf_header_names_each_gpu_that_llvm_has():
    for gpu in (each for each in PROCESSORS if each.startswith("gfx")):
        data = llvm_mc("", gpu, "-filetype=obj", "--amdhsa-code-object-version=6")
        assert target_id_of(*struct.unpack_from("<I", data, 48), has_settings=True) == gpu
    data = llvm_mc("", "gfx90a", "-filetype=obj", "-mattr=+xnack,-sramecc")
    flags = struct.unpack_from("<I", data, 48)[0]
    assert target_id_of(flags, has_settings=True) == "gfx90a:sramecc-:xnack+"


@pytest.mark.parametrize("case", ["lds_and_waves.ll", "inputs/pal_shader.ll"])
def test_metadata_is_read_as_pyyaml_reads_it_or_is_left_to_it(case):
    (document,) = Directives(run_llc_on(CASES / case, "gfx1030")).metadata
    assert load_llvm_style(document) == yaml.load(document, yaml.CBaseLoader)
    rng, lines, read = random.Random(2), [*document.splitlines()[:-1][:40], "..."], 0
    for _ in range(400):
        changed, at = lines.copy(), rng.randrange(1, len(lines) - 1)
        line = changed[at]
        changed[at] = rng.choice(
            [line[2:], f"  {line}", f"{line} # x", line.partition(":")[0], rng.choice(lines[1:-1])]
        )
        if (ours := load_llvm_style("\n".join(changed))) is not None:
            read += 1
            assert ours == yaml.load("\n".join(changed), yaml.CBaseLoader)
    assert 0 < read < 400
