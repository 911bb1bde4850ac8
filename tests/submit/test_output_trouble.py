"""Standard output that is closed, full or a file, and a user without a home folder."""

import json

import pytest

from submit.report import encode_report
from tests.support.cli import gcnsched, in_shell
from tests.support.made_up import report, verified
from tests.support.tiny import tiny_module


@pytest.fixture
def module(tmp_path):
    (tmp_path / "k.ll").write_text(tiny_module("k"))
    return tmp_path / "k.ll"


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
def test_files_are_written_and_the_status_is_no_finding(module, tmp_path, redirection):
    result = tmp_path / "result.json"
    for command in (("submit", module, "--json", result), ("compare", result, result)):
        done = in_shell(redirection, *command)
        assert done.returncode == 2
        assert done.stderr.startswith("gcnsched: cannot write to standard output")
    assert json.loads(result.read_text())["functions"]


@pytest.mark.parametrize(("waves", "status"), [(8, 0), (7, 1)])
def test_a_reader_that_leaves_changes_no_verdict(tmp_path, waves, status):
    for name, figure in (("old", 8), ("new", waves)):
        (tmp_path / name).write_bytes(encode_report(report(verified("f", figure))))
    done = in_shell("| true", "compare", tmp_path / "old", tmp_path / "new")
    assert (done.returncode, done.stderr) == (status, "")


@pytest.mark.parametrize(("name", "redirection"), [("/dev/stdout", ">>"), ("/dev/fd/3", "3>>")])
def test_a_log_is_appended_to(module, tmp_path, name, redirection):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    in_shell(f"{redirection}{log}", "submit", module, "--json", name)
    earlier, result = log.read_text().splitlines()
    assert (earlier, json.loads(result)["format"]) == ("earlier", 2)


def test_a_file_that_cannot_be_written_loses_no_other(module, tmp_path):
    done = gcnsched("submit", module, "--json=/dev/full", "--html", tmp_path / "page", status=2)
    assert "/dev/full: cannot write" in done.stderr
    assert "gfx906" in done.stdout
    assert (tmp_path / "page").exists()


def test_no_home_folder_is_made_up(module, tmp_path):
    env = {"HOME": str(tmp_path / "none"), "GCNSCHED_CACHE_DIR": "", "XDG_CACHE_HOME": ""}
    assert "no home folder" in gcnsched("submit", module, env=env, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == [module]
