"""The check of rematerialisation refuses each way in which a rewrite can go wrong."""

import pytest

from scheduler_core.check.rematerialisation import check_rematerialisation
from scheduler_core.errors import IllegalScheduleError
from tests.support.core import analyse_body

INPUT = "%0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec"
CHEAP = "%1:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec"
USE = "S_NOP 0, implicit %1"


def check(old, new, origins):
    before, after = (analyse_body("\n".join(lines)).function for lines in (old, new))
    check_rematerialisation(before, after, origins)


def check_copy(definition=CHEAP, before_copy="S_NOP 1", after_copy="S_NOP 2", copy=None):
    """The def is repeated as %2, further down, and its use reads that."""
    copy = (copy or definition).replace("%1", "%2")
    old = [INPUT, definition, before_copy, after_copy, USE]
    new = [*old[:3], copy, after_copy, USE.replace("%1", "%2")]
    check(old, new, [0, 1, 2, ~1, 3, 4])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"before_copy": INPUT}, "operand that may change"),
        ({"after_copy": "$exec = S_MOV_B64 -1"}, "another EXEC"),
        ({"definition": "%1:vgpr_32 = V_MOV_B32_e32 $m0, implicit $exec"}, "may change"),
        ({"definition": "%1:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0, implicit $exec"}, "not pure"),
        ({"copy": CHEAP.replace("NOT", "MOV")}, "differs from"),
    ],
)
def test_a_copy_must_give_the_old_value(change, cause):
    check_copy()
    with pytest.raises(IllegalScheduleError, match=cause):
        check_copy(**change)


def test_a_def_goes_only_if_nothing_reads_it():
    check([INPUT, CHEAP, "S_NOP 1"], [INPUT, "S_NOP 1"], [0, 2])
    with pytest.raises(IllegalScheduleError, match="lost a def"):
        check([INPUT, CHEAP, f"{USE}:vgpr_32"], [INPUT, f"{USE}:vgpr_32"], [0, 2])


def test_the_other_instructions_keep_their_order():
    with pytest.raises(IllegalScheduleError, match="out of order"):
        check([INPUT, "S_NOP 1"], ["S_NOP 1", INPUT], [1, 0])
