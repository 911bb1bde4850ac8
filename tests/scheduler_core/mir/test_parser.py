import pytest

from scheduler_core.errors import MirError
from scheduler_core.mir.module import Document, split_module
from scheduler_core.mir.parser import parse_function
from scheduler_core.target.instructions import instruction_set
from tests.support.core import analyse_body, evaluate, load, must_precede
from tests.support.mir_module import mir_module
from tests.support.random_mir import random_body

MOVE = "%0:sgpr_32 = S_MOV_B32 0"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("%1:no_such_class = COPY %0", "unknown register class 'no_such_class'"),
        ("%1:_(s32) = G_ADD %0, %0", "-stop-before=machine-scheduler"),
        ("%1 = COPY %0", "%1 has no register class"),
        ("%1:sgpr_32 = COPY %0.sub99", "unknown subregister index 'sub99'"),
        ("%1:sgpr_32 = COPY %0.sub1", "a sgpr_32 has no such subregister"),
        ("%1:sgpr_32 =", "expected an opcode"),
        ("%1:sgpr_32 = COPY %", "expected a register name"),
        ("%1:vgpr_32 = COPY $vgpr1024", r"there is no register \$vgpr1024"),
        ("%1:sgpr_64 = COPY $sgpr105_sgpr106", "there is no register"),
        ("%1:vgpr_32 = COPY $vgprs", "there is no register"),
        ("S_NOP 0, implicit", "ends in the middle of an operand"),
        ("S_NOP 0 :: (load (s32)", "is not closed"),
        ("S_NOP 0 /* comment", "is not closed"),
        ('INLINEASM &"s_nop, 1', "is not closed"),
        ("INLINEASM 1", "inline assembly needs its text and its flags"),
        ("<<<<<<< HEAD", "unexpected '<<<<<<< HEAD'"),
        ("BUNDLE implicit %0 {", "no closing '}'"),
        ("}", "closes no bundle"),
        ("bb.x:", "malformed or misplaced block label"),
    ],
)
def test_an_error_names_its_line_in_the_whole_file(line, cause):
    text = mir_module({"sound": MOVE, "broken": f"{MOVE}\n{line}\nS_ENDPGM 0"})
    scheduler, (sound, broken) = load(text)
    assert scheduler.evaluate(sound).rows[0].status == "ok"
    with pytest.raises(MirError, match=cause) as raised:
        scheduler.evaluate(broken)
    assert text.splitlines()[raised.value.line - 1].strip() == line


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("---\nname: f\nbody: |\n  S_ENDPGM 0\n", 4, "expected a block label"),
        ("---\nname: f\nbody: |\n  bb.0:\n  bb.1:\n    S_BRANCH %bb.7\n", 5, "bb.7 is not defined"),
        ("---\nname: f\nbody: |\n  bb.0:\n  bb.0:\n", 4, "bb.0 is defined twice"),
        ("---\nname: f\nalignment: 1\n", 3, "function 'f' has no body"),
        ("# comment\n---\nalignment: 1\n", 2, "no 'name:' key"),
        ("---\nname: f\nmachineFunctionInfo:\n  ldsSize: x\nbody: |\n  bb.0:\n", 4, "ldsSize"),
    ],
)
def test_errors_in_the_structure(text, line, cause):
    with pytest.raises(MirError, match=f"^line {line}: .*{cause}"):
        evaluate(text)


def test_text_cut_anywhere_is_read_or_refused_at_a_line_that_it_has():
    """And a cut inside a string, a memory operand or a bundle is always refused."""
    text = split_module(mir_module({"f": random_body(2, "gfx942", 12, 2)})).documents[0].text
    for end in range(text.index("body:"), len(text), 3):
        cut, refused_at = text[:end], None
        try:
            parse_function(Document("f", cut), instruction_set("gfx942"))
        except MirError as error:
            refused_at = error.line
        last = cut.rpartition("\n")[2]
        is_open = last.count('"') % 2 or (
            '"' not in last and last.count("(") > last.count(")") and "DBG_" not in last
        )
        assert refused_at or not (is_open or cut.count(" {\n") > cut.count(" }")), last
        assert (refused_at or 1) <= cut.count("\n") + 1


def test_classes_may_be_declared_apart_from_the_body():
    text = """---
name: f
registers:
  - { id: 0, class: vreg_128_align2 }
body: |
  bb.0:
    ; a comment with %1 and $exec
    %0 = IMPLICIT_DEF ; and another, with %2
    S_ENDPGM 0, implicit %0"""
    (row,) = evaluate(text).rows
    assert (row.instructions, row.before.vgpr) == (2, 4)


def test_unknown_opcodes_stay_in_place_and_are_counted():
    load_line = "%{}:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0, implicit $exec :: (load (s32))"
    lines = ["%0:vgpr_32 = IMPLICIT_DEF", "%1:vgpr_32 = V_FROM_THE_FUTURE %0"]
    lines += [load_line.format(2), "S_FROM_THE_FUTURE", load_line.format(3), "S_ENDPGM 0"]
    body = "\n".join(lines)
    assert all(must_precede(analyse_body(body), at, at + 1) for at in range(5))
    evaluation = evaluate(mir_module({"f": body}))
    assert evaluation.rows[0].regions.unknown_opcodes == 2
    assert "\n    ".join(lines) in evaluation.after("max-occupancy").text
