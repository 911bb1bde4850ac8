from pathlib import Path

import pytest

from scheduler_core import api
from tests.support.cli import submit
from tests.support.llc import CASES, lower, resume

STENCIL = Path(__file__).parents[2] / "examples" / "stencil.ll"


def test_the_library_gives_the_commands_figures_and_mir_that_llc_accepts():
    (expected,) = submit(STENCIL)["functions"]
    mcpu = expected["mcpu"]
    options = api.Options(strategies=("max-occupancy", "none"))
    result = api.schedule_mir(lower(STENCIL.read_text(), mcpu), mcpu, options)
    ours, unchanged = result.rows
    assert (ours.after.vgpr, ours.after.cycles) == tuple(
        map(expected["after"].get, ("vgpr", "cycles"))
    )
    assert unchanged.after == unchanged.before
    assert result.mir["none"] != result.mir["max-occupancy"]
    assert "s_endpgm" in resume(result.mir["max-occupancy"], mcpu)


def test_mir_that_llc_would_miscompile_is_withheld_by_the_library_and_the_command(tmp_path):
    source = CASES / "wrong_code" / "named_barrier.ll"
    result = api.schedule_mir(lower(source.read_text(), "gfx1250"), "gfx1250")
    assert (result.mir, "named barriers" in result.rows[0].notes[0]) == ({}, True)
    (row,) = submit(source, "--mcpu=gfx1250", "--emit-mir", tmp_path)["functions"]
    assert (row["mir"], list(tmp_path.rglob("*.mir"))) == (None, [])


@pytest.mark.parametrize(
    ("text", "mcpu", "cause"),
    [
        ("", "gfx90a", "no machine function"),
        ("---\nname: f\nbody: |\n  bb.0:\n    %0:nope = COPY %1\n", "gfx90a", "line 5"),
        ("---\nname: f\nbody: |\n  bb.0:\n", "gfx9000", "gfx9000"),
    ],
)
def test_bad_input_raises_an_input_error(text, mcpu, cause):
    with pytest.raises(api.InputError, match=cause):
        api.schedule_mir(text, mcpu)
