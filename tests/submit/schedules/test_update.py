"""A schedule file is the user's data: what each kind of run does to it, and what git does."""

import json
import shutil
from pathlib import Path

import pytest

from scheduler_core.schedule_file import read_schedules
from tests.support.cli import gcnsched, start_gcnsched
from tests.support.examples import FOLDER
from tests.support.llc import tool
from tests.support.replay import flags_for, outcomes, run
from tests.support.tiny import tiny_module

BOTH = ["_Z5sgemmILi8ELi8EEvPKfS1_Pfj", "attention"]
GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A folder with two inputs and their file, and the cache that spares later searches."""
    folder, cache = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("cache")
    for name in ("attention.ll", "gemm.ll", "saxpy.ll"):
        shutil.copy(FOLDER / name, folder)
    inputs = ("attention.ll", "gemm.ll", "--emit-schedules=s")
    done = gcnsched("submit", *inputs, cwd=folder, env={"XDG_CACHE_HOME": str(cache)})
    assert "s: 2 added (sgemm<8, 8> on gfx90a, attention on gfx942)" in done.stderr
    return folder, cache


@pytest.fixture(autouse=True)
def file(searched, tmp_path, monkeypatch, _own_cache):
    monkeypatch.chdir(shutil.copytree(searched[0], tmp_path / "project"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(searched[1]))
    return Path("s")


def update(*arguments, status=0):
    return gcnsched("submit", *arguments, "--emit-schedules=s", status=status).stderr


def names(file):
    return [line.name for line in read_schedules(file)]


def edit_gemm(to="gemm.ll"):
    """The same kernels under another limit, which changes their fingerprints and not their gain."""
    limit = '"amdgpu-num-sgpr"="90" "target-cpu"'
    Path(to).write_text(Path("gemm.ll").read_text().replace('"target-cpu"', limit))


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (("attention.ll", "gemm.ll", "--function=sgemm"), 0),
        (("attention.ll", "gemm.ll", "--function=sgemm", "--prune"), 0),
        (("saxpy.ll",), 0),
        (("gemm.ll", "absent.ll"), 2),
        (("gemm.ll", "absent.ll", "--prune"), 2),
        (("attention.ll", "gemm.ll", "--time-limit=0.1", "--no-cache", "--prune"), 1),
    ],
)
def test_a_line_stays_unless_its_function_was_judged_again(file, arguments, status):
    before = file.read_bytes()
    assert "s: 0 added, 0 replaced, 2 kept, 0 dropped" in update(*arguments, status=status)
    assert file.read_bytes() == before


def test_the_line_of_a_function_that_crashes_stays_and_is_not_stale(file):
    # Instruction selection gives up on this, since gfx942 has no such instruction.
    text = tiny_module("attention", mcpu="gfx942")
    crashing = "call i32 @llvm.amdgcn.permlane64.i32(i32 %a)"
    Path("attention.ll").write_text(text.replace("mul i32 %a, %b", crashing))
    update("attention.ll", "--prune", "--json=out.json", status=1)
    assert names(file) == BOTH
    assert json.loads(Path("out.json").read_text())["run"]["schedules"]["stale"] == 0


def test_prune_drops_what_no_input_has(file):
    assert "1 kept, 1 dropped (attention on gfx942)" in update("gemm.ll", "--prune")
    assert names(file) == BOTH[:1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        pytest.param("attention.o", b"", id="empty-object"),
        pytest.param("attention.o", bytes(4096), id="object-of-zeros"),
        pytest.param("attention.a", b"!<arch>\n", id="archive-cut-short"),
        pytest.param("attention.ll", b"; ModuleID = 'attention'\n", id="cut-in-its-header"),
    ],
)
def test_prune_drops_nothing_while_a_file_in_the_folder_looks_damaged(file, name, content):
    before = file.read_bytes()
    Path("attention.ll").unlink()
    Path("saxpy.ll").unlink()
    Path(name).write_bytes(content)
    assert f"which look damaged: {name}" in update(".", "--prune", status=2)
    assert file.read_bytes() == before


def test_ir_that_is_cut_after_a_function_costs_no_line(file):
    Path("gemm.ll").write_text(tiny_module(BOTH[0], mcpu="gfx90a").partition("attributes")[0])
    assert "is it truncated?" in update("gemm.ll", "--mcpu=gfx90a", "--prune", status=2)
    assert names(file) == BOTH


def test_a_file_that_gave_a_line_and_is_now_passed_over_keeps_it_until_it_is_gone(file):
    Path("saxpy.ll").unlink()
    Path("attention.ll").rename("attention")
    update("attention", "gemm.ll", "--prune")
    Path("attention").write_text("<html>The download has failed.</html>")
    assert "/attention" in update(".", "--prune", status=2)
    assert names(file) == BOTH
    Path("attention").unlink()
    assert "1 dropped" in update(".", "--prune")


def test_an_edit_is_stale_until_its_line_is_replaced(file):
    listed = gcnsched("schedules", file).stdout
    assert "modelled time -" in listed
    assert "spills 0 to 0; waves 4 to 4" in listed
    assert "2 schedules, 2 fit." in gcnsched("schedules", file, "gemm.ll", "attention.ll").stdout
    edit_gemm()
    assert "stale: sgemm<8, 8>" in gcnsched("schedules", file, "gemm.ll", status=1).stdout
    assert "0 added, 1 replaced (sgemm<8, 8> on gfx90a), 1 kept, 0 dropped" in update("gemm.ll")
    assert "1 fit, 1 not checked" in gcnsched("schedules", file, "gemm.ll").stdout


def test_kernels_that_share_a_name_both_stay_and_both_apply(file):
    edit_gemm(to="other.ll")
    update("other.ll")
    update("gemm.ll")
    assert names(file) == [BOTH[0], *BOTH]
    flags = flags_for(file, "llc-22")
    for module in ("gemm.ll", "other.ll"):
        done = run("llc-22", "-O3", "-mcpu=gfx90a", *flags, module, "-o", "-")
        assert outcomes(done) == {BOTH[0]: "applied"}


def test_two_suites_and_two_writers_keep_each_others_lines(file):
    whole = file.read_bytes()
    file.unlink()
    suite = '[suites.{0}]\ninputs = ["{0}.ll"]\nemit_schedules = "s"\n'
    Path("nightly.toml").write_text(suite.format("gemm") + suite.format("attention"))
    assert "stale" not in gcnsched("nightly", "nightly.toml").stdout
    assert file.read_bytes() == whole
    file.unlink()
    inputs = ("gemm.ll", "attention.ll")
    for writer in [start_gcnsched("submit", each, "--emit-schedules=s") for each in inputs]:
        writer.communicate()
    assert file.read_bytes() == whole


@pytest.mark.parametrize("content", ["my notes\n", "gcnsched-schedules 2\n<<<<<<< HEAD\nend\n"])
def test_a_file_that_is_not_ours_or_not_whole_is_refused_and_left_alone(file, content):
    file.write_text(content)
    assert update("gemm.ll", status=2).startswith("gcnsched: s: ")
    assert file.read_text() == content


def test_git_merges_two_branches_that_change_neighbouring_kernels(file):
    run(tool("git"), "init", "--initial-branch=main")
    run(*GIT, "add", ".")
    run(*GIT, "commit", "-m", "both")
    run(*GIT, "checkout", "-b", "edit")
    edit_gemm()
    update("gemm.ll")
    edited = read_schedules(file)[:1]
    run(*GIT, "commit", "-am", "edit one")
    run(*GIT, "checkout", "main")
    update("gemm.ll", "--prune")
    run(*GIT, "commit", "-am", "drop the other")
    run(*GIT, "merge", "--no-edit", "edit")
    assert read_schedules(file) == edited
