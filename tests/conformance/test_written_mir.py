"""MIR as people and newer LLVMs write it: what llc reads, we read alike."""

import re
import subprocess
from random import Random

import pytest

from scheduler_core import api
from scheduler_core.target.instructions import CONVERGENT, LOAD, SIDE_EFFECTS, STORE
from scheduler_core.target.registers import physical_register
from tests.support.cli import gcnsched, rows_by_name, submit
from tests.support.core import analyse_body, checked, evaluate
from tests.support.llc import CASES, RESUME, lower, remarks, resume, tool
from tests.support.llc_pressure import printed_pressure
from tests.support.mir_module import mir_module
from tests.support.random_mir import random_body

EFFECTS = SIDE_EFFECTS | LOAD | STORE | CONVERGENT
FILES = sorted(path.name for path in (CASES / "mir").iterdir())
INFO = "machineFunctionInfo:\n  isEntryFunction: true\n  ldsSize: 32768\n"
KERNEL = f"---\nname: k\ntracksRegLiveness: true\n{INFO}body: |\n  bb.0:\n    S_ENDPGM 0\n...\n"
OWN_IR = "--- |\n  define amdgpu_kernel void @k() {\n    ret void\n  }\n...\n"
STYLES = {
    "tabs": KERNEL.replace("\n  is", "\n\tis").replace("\n  lds", "\n\tlds"),
    "flow": KERNEL.replace(INFO, "machineFunctionInfo: {isEntryFunction: true, ldsSize: 32768}\n"),
    "comments": KERNEL.replace("  ldsSize: 32768", "  # ldsSize: 4\n  ldsSize: '32768' # bytes"),
    "after-the-body": KERNEL.replace(INFO, "").replace("...\n", INFO + "...\n"),
    "windows": "\ufeff" + KERNEL.replace("\n", "\r\n"),
    "no-last-line-end": KERNEL.removesuffix("\n...\n"),
    "no-dashes": KERNEL.replace("---", "# RUN: llc %s"),
    "no-dashes-after-the-ir": OWN_IR + KERNEL.removeprefix("---\n"),
    "ir-with-one-space": OWN_IR.replace("\n  ", "\n ").replace("--- |", "---  |") + KERNEL,
    "empty-documents": f"---\n# first\n{KERNEL}...\n---\n# last\n",
    "indented": KERNEL.replace("\n", "\n ").replace(" ...\n ", "...\n"),
    "spaced-keys": KERNEL.replace("name: k", "name : k # a kernel").replace(
        "body: |", "body : | #"
    ),
    "comments-at-the-end": KERNEL.replace("...\n", "# CHECK: S_NOP\n"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_hand_written_file_has_the_figures_of_llc(name, tmp_path):
    path = CASES / "mir" / name
    text = path.read_text()
    mcpu = "gfx942" if "MFMA" in text else "gfx908"
    (row,) = submit(path, "--mcpu", mcpu, "--verify", "--emit-mir", tmp_path)["functions"]
    ((_, peak),) = printed_pressure(text, mcpu)
    assert (row["before"]["sgpr"], row["before"]["vgpr"]) == peak
    if said := remarks(text, mcpu, *RESUME).get(row["name"]):
        assert row["llvm"]["occupancy"] == row["final"]["occupancy"] == said["Occupancy"] > 0
    for file in row["mir"].values():
        assert "s_endpgm" in resume((tmp_path / file).read_text(), mcpu)


@pytest.mark.parametrize("style", STYLES)
def test_the_style_of_the_yaml_changes_nothing(style):
    (expected,) = api.schedule_mir(KERNEL, "gfx908").rows
    result = api.schedule_mir(STYLES[style], "gfx908")
    assert (result.rows[0].kernel, result.rows[0].occupancy) == (True, expected.occupancy)
    assert expected.occupancy.lds_bytes == 32768
    reread = lower(result.mir["max-occupancy"], "gfx908", "-start-before=machine-scheduler")
    assert re.search(
        rf"ldsSize: +32768\n(.*\n)*  occupancy: +{expected.occupancy.record}\n", reread
    )


def test_bytes_that_are_no_utf8_come_out_as_they_went_in(tmp_path):
    comment, path = b"    ; caf\xe9 \xff\n", tmp_path / "latin1.mir"
    path.write_bytes(KERNEL.encode().replace(b"    S_ENDPGM", comment + b"    S_ENDPGM"))
    (row,) = submit(path, "--mcpu", "gfx908", "--emit-mir", tmp_path / "out")["functions"]
    assert comment in (tmp_path / "out" / row["mir"]["after"]).read_bytes()


def test_a_def_that_is_early_clobber_only_by_its_opcode_can_gain_undef():
    analysis = analyse_body("""
        %0:vreg_64_align2 = IMPLICIT_DEF
        undef %1.sub2:vreg_128_align2 = COPY %0.sub0
        %1.sub0_sub1:vreg_128_align2 = V_MQSAD_PK_U16_U8_e64 %0, %0.sub0, %0, 0, implicit $exec
        S_ENDPGM 0, implicit %1
    """)
    assert "undef %1.sub0_sub1:vreg_128_align2 = V_MQSAD" in checked(analysis, [0, 2, 1, 3])


@pytest.mark.parametrize(
    ("kind", "clobbers", "attribute"),
    [
        ("", "", ""),
        ("sideeffect", "", ""),
        ("sideeffect", ",~{memory}", ""),
        ("", "", "convergent"),
    ],
)
def test_inline_assembly_means_the_same_in_words_as_in_numbers(kind, clobbers, attribute):
    """llc 22 prints the words in comments. Later versions print nothing else."""
    call = f'%y = call i32 asm {kind} "; $0", "=v,0{clobbers}"(i32 %x) {attribute}'
    numbers = lower(f"define i32 @f(i32 %x) {{\n {call}\n ret i32 %y\n}}", "gfx942")
    words = re.sub(r"\d+ /\* (.*?) \*/", r"\1", numbers)
    assert "attdialect, regdef:VGPR_32, def %" in words
    old, new = (evaluate(text).analysis.function for text in (numbers, words))
    assert (list(new.flags), list(new.role)) == (list(old.flags), list(old.role))
    (flags,) = (new.flags[at] for at in range(new.size()) if "INLINEASM" in new.line(at))
    expected = (SIDE_EFFECTS if kind else 0) | (LOAD | STORE if clobbers else 0)
    assert flags & EFFECTS == expected | (CONVERGENT if attribute else 0)


def test_an_unknown_word_keeps_inline_assembly_in_order():
    flags = analyse_body('INLINEASM &"", novel attdialect').function.flags[0]
    assert flags & SIDE_EFFECTS


def test_the_library_refuses_the_truncated_file_that_the_command_refuses(tmp_path):
    text = mir_module({"f": "S_NOP 0\nS_NOP 1\nS_ENDPGM 0"}).partition("    S_NOP 1")[0]
    with pytest.raises(api.InputError, match=r"line \d+: truncated") as refusal:
        api.schedule_mir(text, "gfx942")
    (tmp_path / "cut.mir").write_text(text)
    assert str(refusal.value) in gcnsched("submit", tmp_path / "cut.mir", status=2).stderr


def test_damaged_text_gives_rows_or_an_input_error():
    text, random = mir_module({"f": random_body(5, "gfx942", 12, 3)}), Random(0)
    tokens = re.findall(r"\w+|\W", text)
    extras = ["", "1024", "99999999999999999999", "$vgpr", "%", "\n", "\t", "-", "é"]
    outcomes = set()
    for _ in range(600):
        damaged = tokens.copy()
        damaged[random.randrange(len(tokens))] = random.choice(random.choice([tokens, extras]))
        try:
            api.schedule_mir("".join(damaged), "gfx942")
            outcomes.add("read")
        except api.InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_functions_without_markers_keep_their_names_and_lines(tmp_path):
    first = KERNEL.removeprefix("---\n")
    text = first + first.replace("name: k", "name: j").replace("S_ENDPGM 0", "%0 = IMPLICIT_DEF")
    path = tmp_path / "two.mir"
    path.write_text(text)
    by_llc = subprocess.run([tool("llc-22"), "-mtriple=amdgcn", path], capture_output=True)
    assert b"in function 'j'" in by_llc.stderr  # It has passed over k, and found the same fault.
    rows = rows_by_name(submit(path, "--mcpu", "gfx900", status=None))
    line = text.splitlines().index("    %0 = IMPLICIT_DEF") + 1
    assert rows["k"]["status"] == "ok"
    assert f"line {line}: %0 has no register class" in rows["j"]["error"]


@pytest.mark.parametrize(
    ("newer", "listed"),
    [("sgpr4_64", "sgpr4_sgpr5"), ("vgpr9_96", "vgpr9_vgpr10_vgpr11"), ("ttmp0_64", "ttmp0_ttmp1")],
)
def test_a_tuple_that_is_named_by_its_size_overlaps_all_its_registers(newer, listed):
    assert list(physical_register(newer).units) == list(physical_register(listed).units)


def test_a_register_name_of_an_unknown_form_is_refused():
    with pytest.raises(api.InputError, match=r"no register \$sgpr4_x2"):
        analyse_body("$sgpr4_x2 = IMPLICIT_DEF")


@pytest.mark.parametrize("name", ["sgpr_null", "sgpr_null64", "vcc", "ttmp7", "m0"])
def test_special_registers_are_no_numbered_sgprs(name):
    assert physical_register(name).sgpr_number == -1
