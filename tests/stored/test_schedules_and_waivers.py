"""Schedule files and waivers of a release go on working. Never write these files anew."""

import shutil
from pathlib import Path

import pytest

from tests.support.cli import gcnsched
from tests.support.replay import flags_for, outcomes, run

STORED = Path(__file__).parent


@pytest.fixture
def file(tmp_path):
    return Path(shutil.copy(STORED / "schedules-1" / "examples.schedules", tmp_path))


def applied(file):
    flags = flags_for(file, "llc-22")
    builds = [
        run(
            "llc-22",
            "-O3",
            f"-mcpu={mcpu}",
            *flags,
            STORED / "schedules-1" / f"{name}.ll",
            "-o",
            "-",
        )
        for name, mcpu in (("gemm", "gfx90a"), ("attention", "gfx942"))
    ]
    return [(list(outcomes(done).values()), done.stdout) for done in builds]


def test_a_schedule_file_applies_before_and_after_an_update_that_rewrites_it(file):
    before = applied(file)
    assert [said for said, _ in before] == [["applied"]] * 2
    assert "2 schedules." in gcnsched("schedules", file).stdout
    told = gcnsched("submit", STORED / "schedules-1" / "gemm.ll", "--emit-schedules", file).stderr
    assert "0 added, 1 replaced (sgemm<8, 8> on gfx90a), 1 kept, 0 dropped" in told
    assert applied(file)[1] == before[1]


def test_a_waiver_covers_what_it_did():
    folder = STORED / "format-1-with-times"
    nights = sorted(folder.glob("nightly/history/smoke/*/results.json"))
    gcnsched("compare", *nights, status=1)
    assert "1 waived" in gcnsched("compare", *nights, "--waivers", folder / "waivers.toml").stdout
