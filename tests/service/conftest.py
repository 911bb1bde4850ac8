from contextlib import ExitStack

import pytest

from tests.service.rig import FUNCTIONS, Rig
from tests.support.cli import stable_rows, submit
from tests.support.redis import RedisServer
from tests.support.service import tiny_module


@pytest.fixture
def server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def rig(server):
    with ExitStack() as processes:
        yield Rig(server, processes)


@pytest.fixture(scope="session")
def module(tmp_path_factory):
    path = tmp_path_factory.mktemp("inputs") / "tiny.ll"
    path.write_text(tiny_module(FUNCTIONS))
    return path


@pytest.fixture(scope="session")
def undisturbed(module):
    """The rows of a local run."""
    rows = stable_rows(submit(module, "--no-cache", "--jobs", 1))
    assert [row["status"] for row in rows] == ["ok"] * FUNCTIONS
    return rows
