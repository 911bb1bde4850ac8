"""Schedule files and waivers of a release go on working. Never write these files anew."""

import json
import shutil
from pathlib import Path

import pytest

from scheduler_core.schedule_file import read_schedules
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


def test_a_file_of_format_2_parses_whole_and_its_modelled_and_measured_lines_apply():
    file = STORED / "schedules-2" / "examples.schedules"
    lines = read_schedules(file)
    written = [each for each in file.read_text().splitlines()[1:-1] if each]
    assert [line.is_measured for line in lines] == [False, True]
    for line, text in zip(lines, written, strict=True):
        parts = f"{line.key} {line.level} ({line.evidence}) from {','.join(line.origins)}"
        assert text.rpartition(" ")[0] == f"{parts} {line.steps}"
    assert [said for said, _ in applied(file)] == [["applied"]] * 2


def test_a_comment_on_a_released_result_file_has_neither_its_macro_nor_its_path(tmp_path):
    path = STORED / "format-2" / "result.json"
    assert "-DKEY=hunter2" in path.read_text()
    worse = json.loads(path.read_text())
    worse["functions"][0]["llvm"] |= {"occupancy": 2, "vgpr_spills": 40}
    (tmp_path / "new.json").write_text(json.dumps(worse))
    comment = gcnsched("compare", path, tmp_path / "new.json", "--markdown=-", status=1).stdout
    assert "-DKEY=..." in comment
    assert "hunter2" not in comment
    assert "/srv/app" not in comment


@pytest.mark.parametrize("folder", [STORED / "format-1-with-times", STORED / "format-2"])
def test_a_waiver_covers_what_it_did(folder):
    nights = sorted(folder.glob("nightly/history/smoke/*/results.json"))
    gcnsched("compare", *nights, status=1)
    assert "1 waived" in gcnsched("compare", *nights, "--waivers", folder / "waivers.toml").stdout
