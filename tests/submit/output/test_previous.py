"""After a run with no result, yesterday's outputs neither pass for today's nor are lost."""

from pathlib import Path

import pytest

from submit.report import encode_report
from tests.support import made_up
from tests.support.cli import gcnsched
from tests.support.tiny import tiny_module

YESTERDAY = encode_report(made_up.report(made_up.row("k")))


@pytest.fixture(autouse=True)
def yesterday(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("old.json", "new.json", "page"):
        Path(name).write_bytes(YESTERDAY)
    Path("k.ll").write_text(tiny_module("k"))
    Path("empty.ll").touch()


def test_a_compare_after_total_failure_cannot_pass_and_leaves_no_stale_comment():
    gcnsched("compare", "old.json", "new.json", "--markdown=comment")
    for _ in range(2):
        gcnsched("submit", "empty.ll", "absent.ll", "--json=new.json", status=2)
    told = gcnsched("compare", "old.json", "new.json", "--markdown=comment", status=2).stderr
    assert "its run has failed, and new.json.previous is an earlier one" in told
    assert (Path("new.json.previous").read_bytes(), Path("comment").exists()) == (YESTERDAY, False)


@pytest.mark.parametrize(
    "command",
    [
        "submit empty.ll --html=page",
        "submit k.ll --html=page --llc=no-such-llc",
        "submit k.ll --html=page --function=other",
        "submit k.ll --html=page --emit-schedules=old.json",
        "tune k.ll --html=page --emit-schedules=s --benchmark=false",
        "submit k.ll --html=no/such/folder",
        "explain empty.ll k",
        "schedules k.ll",
    ],
)
def test_however_a_run_fails_its_outputs_are_moved_aside(command):
    gcnsched(*command.split(), "--json=new.json", status=2)
    for name in ("new.json", *["page"] * ("page" in command)):
        assert (Path(name).exists(), Path(f"{name}.previous").read_bytes()) == (False, YESTERDAY)


def test_an_input_is_never_moved():
    gcnsched("submit", "empty.ll", "--json=empty.ll", status=2)
    assert Path("empty.ll").exists()
