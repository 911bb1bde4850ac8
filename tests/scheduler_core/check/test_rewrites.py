"""The check of rematerialisation refuses each way in which a rewrite can go wrong."""

import re
import time
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler_core.check.rematerialisation import check_rematerialisation
from scheduler_core.errors import IllegalScheduleError
from tests.support.core import analyse, analyse_body, examples
from tests.support.hazards import HARMLESS, HAZARDS
from tests.support.mir_interpreter import differences, run_mir
from tests.support.mir_module import mir_module
from tests.support.random_mir import functions

INPUT = "%0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec"
CHEAP = "%1:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec"
USE = "S_NOP 0, implicit %1"
COPY, COPY_USE = CHEAP.replace("%1", "%2"), USE.replace("%1", "%2")


def check(old, new, origins):
    before, after = (analyse_body("\n".join(lines)).function for lines in (old, new))
    check_rematerialisation(before, after, origins)


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_copy_passes(name):
    old, new, origins = HARMLESS[name].rewritten()
    check([old], [new], origins)


@pytest.mark.parametrize("name", HAZARDS)
def test_each_hazard_is_refused_for_its_own_reason(name):
    old, new, origins = HAZARDS[name].rewritten()
    with pytest.raises(IllegalScheduleError, match=HAZARDS[name].cause):
        check([old], [new], origins)


@pytest.mark.parametrize("name", [name for name, case in HAZARDS.items() if case.runs])
def test_the_interpreter_agrees_that_the_copy_is_wrong(name):
    old, new = (mir_module({"f": body}) for body in HAZARDS[name].rewritten()[:2])
    assert any(differences(run_mir(old, seed), run_mir(new, seed)) for seed in range(8))


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        pytest.param([COPY.replace("NOT", "MOV"), COPY_USE], "differs from", id="opcode"),
        pytest.param([COPY.replace("%0", "%9"), COPY_USE], "other registers", id="input"),
        pytest.param([COPY.replace("vgpr", "av"), COPY_USE], "other registers", id="class"),
        pytest.param([COPY, "$exec = S_MOV_B64 -1", COPY_USE], "another EXEC", id="exec"),
        pytest.param([COPY, "bb.1:", COPY_USE], "another block", id="block"),
        pytest.param([COPY_USE, COPY], "may change", id="late"),
    ],
)
def test_a_copy_is_its_original_and_stands_just_before_its_readers(new, cause):
    start = [INPUT, INPUT.replace("%0", "%9"), CHEAP]
    old = start + [USE if line == COPY_USE else line for line in new if " = V_" not in line]
    origins = iter(range(len(old)))
    origins = [
        ~2 if at >= len(start) and " = V_" in line else next(origins)
        for at, line in enumerate(start + new)
        if line != "bb.1:"
    ]
    with pytest.raises(IllegalScheduleError, match=cause):
        check(old, start + new, origins)


@pytest.mark.parametrize(
    ("old", "new", "origins", "cause"),
    [
        pytest.param([INPUT, CHEAP, "S_NOP 1"], [INPUT, "S_NOP 1"], [0, 2], None, id="unread-goes"),
        pytest.param(
            [INPUT, CHEAP, f"{USE}:vgpr_32"], [INPUT, f"{USE}:vgpr_32"], [0, 2], "lost a def"
        ),
        pytest.param(["S_BARRIER", INPUT], [INPUT], [1], "not pure", id="effect-goes"),
        pytest.param([INPUT, "S_NOP 1"], ["S_NOP 1", INPUT], [1, 0], "out of order"),
        pytest.param([INPUT], [INPUT, "S_BARRIER"], [0], "out of order", id="unaccounted"),
        pytest.param(
            [INPUT, "S_NOP 1", "bb.1:"], [INPUT, "bb.1:", "S_NOP 1"], [0, 1], "left its block"
        ),
        pytest.param(
            ["BUNDLE {", "S_NOP 1", "}"], ["BUNDLE {", "S_NOP 2", "}"], [0], "differs from"
        ),
        pytest.param(
            [INPUT.replace(" 1,", " %stack.0,")],
            [INPUT.replace(" 1,", " %const.0,")],
            [0],
            "differs from",
        ),
    ],
)
def test_the_other_instructions_stay_as_they_are(old, new, origins, cause):
    if cause is None:
        check(old, new, origins)
    else:
        with pytest.raises(IllegalScheduleError, match=cause):
            check(old, new, origins)


def any_copy(function, random):
    """The function with any def repeated, for its later reader, somewhere above that reader."""
    lines = [function.line(instruction) for instruction in range(function.size())]
    original = random.randrange(len(lines))
    names = re.findall(r"%\d+", lines[original].rpartition(" = ")[0])
    pattern = re.compile("|".join(rf"{name}\b" for name in names) or "^$")
    readers = [at for at in range(original + 1, len(lines)) if pattern.search(lines[at])]
    if not readers:
        return None
    reader = random.choice(readers)
    place = random.choice([reader, reader, random.randint(original + 1, reader)])
    text, start = function.text, function.source.text_start
    copy, read = (pattern.sub(r"\g<0>0000", lines[at]) for at in (original, reader))
    rest = text[start[reader] :].replace(lines[reader], read, 1)
    text = f"{text[: start[place]]}    {copy}\n{text[start[place] : start[reader]]}{rest}"
    return text, [*range(place), ~original, *range(place, len(lines))]


@examples(80)
@given(functions(most_steps=40), st.integers(0, 99))
def test_any_copy_that_the_check_accepts_runs_to_the_same_result(case, seed):
    text, mcpu = case
    analysis, random = analyse(text, mcpu), Random(seed)
    expected = run_mir(text, seed)
    for rewrite in filter(None, [any_copy(analysis.function, random) for _ in range(30)]):
        try:
            new = analyse(rewrite[0], mcpu).function
            check_rematerialisation(analysis.function, new, rewrite[1])
        except IllegalScheduleError:
            continue
        assert differences(expected, run_mir(rewrite[0], seed)) == []


def test_copies_from_many_blocks_of_one_loop_are_checked_in_reasonable_time():
    count = 1000
    old, new, origins = [INPUT], [INPUT], [0]
    for block in range(1, count + 1):
        cheap, use = (line.replace("%1", f"%{block}") for line in (CHEAP, USE))
        old += [f"bb.{block}:", cheap, use]
        new += [f"bb.{block}:", cheap, use]
        origins += [~len(origins), len(origins) + 1]
    latch = ["S_CBRANCH_EXECNZ %bb.1, implicit $exec", f"bb.{count + 1}:", "S_ENDPGM 0"]
    started = time.process_time()
    check(old + latch, new + latch, [*origins, len(origins), len(origins) + 1])
    assert time.process_time() - started < 10
