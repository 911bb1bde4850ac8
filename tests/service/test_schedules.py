"""Schedule files from real workers and from a nightly suite."""

import shutil

from scheduler_core.schedule_file import read_schedules
from tests.support.cli import gcnsched, stable_rows, submit
from tests.support.examples import FOLDER

MANIFEST = '[suites.app]\ninputs = ["gemm.ll"]\nemit_schedules = "nightly.schedules"\n'


def test_a_cluster_its_cache_a_detached_run_and_a_night_write_the_local_file(rig, tmp_path):
    gemm = shutil.copy(FOLDER / "gemm.ll", tmp_path)
    local = submit(gemm, "--emit-schedules", tmp_path / "local.schedules")
    assert read_schedules(tmp_path / "local.schedules")

    rig.worker()
    for name in ("cluster", "cached"):
        report = rig.report("submit", gemm, "--emit-schedules", tmp_path / f"{name}.schedules")
        assert (report["run"]["route"], stable_rows(report)) == ("plugin", stable_rows(local))
    assert all(row["timing"]["cached"] for row in report["functions"])
    detached = ("--emit-schedules", tmp_path / "detached.schedules")
    run = rig.command("submit", gemm, "--detach", *detached).stdout.strip()
    rig.command("results", run, *detached)

    (tmp_path / "nightly.toml").write_text(MANIFEST)
    gcnsched("nightly", tmp_path / "nightly.toml")

    files = list(tmp_path.glob("*.schedules"))
    assert (len(files), len({file.read_bytes() for file in files})) == (5, 1)
