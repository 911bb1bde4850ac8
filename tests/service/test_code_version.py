"""Workers and runs are pinned to their very code, and not to a version number."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import gcnsched_triton
import worker
from tests.support.cli import start_gcnsched
from tests.support.redis import wait_for


@pytest.fixture
def checkout(tmp_path):
    """Another copy of the worker's code, and the environment that runs it."""
    copy = shutil.copytree(Path(worker.__file__).parent, tmp_path / "checkout" / "worker")
    shutil.copytree(Path(gcnsched_triton.__file__).parent, copy.with_name("gcnsched_triton"))
    return copy / "stages" / "evaluate.py", {
        "PYTHONPATH": os.pathsep.join([str(copy.parent), *sys.path])
    }


def test_a_worker_stops_when_its_install_changes(rig, checkout):
    file, env = checkout
    with start_gcnsched("worker", "--redis", rig.url, "--jobs=1", env=env) as process:
        try:
            wait_for(lambda: rig.snapshot().workers, what="the worker")
            file.write_text(file.read_text() + "# upgraded\n")
            assert "has changed under this worker" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert rig.snapshot().workers == []


def test_a_run_waits_for_a_worker_with_its_code(rig, module, checkout):
    file, env = checkout
    file.write_text(file.read_text() + "# another checkout\n")
    rig.worker()
    other = rig.command("submit", module, "--detach", env=env)
    assert "worker" in other.stderr
    rig.command("submit", module)
    assert rig.report("status", other.stdout.strip())["done"] == 0
