from pathlib import Path

import pytest

from scheduler_core import api
from tests.support.cli import submit
from tests.support.llc import lower, resume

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
