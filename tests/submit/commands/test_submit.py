"""`gcnsched submit` from the outside."""

import contextlib
import json
import os
import pty
import re
import signal
import uuid

import pytest

from tests.support.cli import gcnsched, rows_by_name, stable_rows, start_gcnsched, submit
from tests.support.llc import lower, resume
from tests.support.processes import MARK, marked_processes, wrapped_llc
from tests.support.redis import wait_for
from tests.support.tiny import tiny_module


@pytest.fixture
def module(tmp_path):
    path = tmp_path / "m.ll"
    path.write_text(tiny_module("b", "a", "c"))
    return path


def test_every_output_of_one_run(module, tmp_path):
    done = gcnsched(
        *("submit", module, "--strategy", "none,max-occupancy", "--mcpu", "gfx906,gfx1100"),
        *("--function", "^[ab]$", "--json", "out.json", "--html", "out.html"),
        *("--emit-mir", "mir", "--emit-asm", "asm"),
        cwd=tmp_path,
    )
    report = json.loads((tmp_path / "out.json").read_text())
    rows = report["functions"]
    assert [(row["name"], row["mcpu"], row["strategy"]) for row in rows] == [
        (name, mcpu, strategy)
        for name in "ab"
        for mcpu in ("gfx1100", "gfx906")
        for strategy in ("max-occupancy", "none")
    ]
    assert report["run"]["llvm_version"].startswith("22.")
    assert ("not compiled" in done.stderr) == (not report["run"]["compiled"])
    assert "8 rows" in done.stdout
    assert "<html" in (tmp_path / "out.html").read_text()
    for row in rows[:4]:
        assert row["final"]["occupancy"] == row["occupancy"]["achieved"]
        before, after = ((tmp_path / "mir" / row["mir"][key]).read_text() for key in row["mir"])
        assert resume(after, row["mcpu"]) == (tmp_path / "asm" / row["asm"]).read_text()
        assert "a:" in resume(before, row["mcpu"])


def test_rows_need_no_llc_and_depend_on_neither_shards_jobs_nor_the_cache(module):
    apart = submit(module, "--shard-cost", 0, "--jobs", 2, env={"PATH": ""})
    together = submit(module, "--shard-cost", 10**9, "--jobs", 1, "--no-cache")
    cached = submit(module)
    assert stable_rows(apart) == stable_rows(together) == stable_rows(cached)
    assert [row["timing"]["cached"] for row in cached["functions"]] == [True] * 3
    assert not any(row["timing"]["cached"] for row in together["functions"])


def test_a_failed_function_exits_1_and_leaves_a_reproducer_that_fails_alike(module):
    faults = {"GCNSCHED_FAULTS": "crash=b"}
    done = gcnsched("submit", module, "--json", "-", env=faults, status=1)
    rows = rows_by_name(json.loads(done.stdout))
    assert [row["status"] for row in rows.values()] == ["ok", "failed", "ok"]
    assert f"b failed on gfx906: {rows['b']['error']}; reproducer: {rows['b']['reproducer']}" in (
        done.stderr
    )
    (again,) = submit(rows["b"]["reproducer"], env=faults, status=1)["functions"]
    assert again["error"] == rows["b"]["error"]


def test_a_hanging_function_fails_alone(module):
    report = submit(
        module, "--time-limit", 4, "--shard-cost", 0, env={"GCNSCHED_FAULTS": "hang=b"}, status=1
    )
    assert [row["failure"] for row in report["functions"]] == [None, "timeout", None]


@pytest.mark.parametrize(
    ("damage", "options"),
    [
        pytest.param(("V_MUL_LO_U32_e64", "= ("), (), id="our-parser"),
        pytest.param((", implicit $exec", ", 1, 2"), ("--verify",), id="only-llc"),
    ],
)
def test_a_mir_error_gives_the_line_of_the_users_file_and_the_rest_run(tmp_path, damage, options):
    lines = lower(tiny_module("a", "b", mcpu="gfx1100"), "gfx1100").splitlines()
    last = max(index for index, line in enumerate(lines) if "V_MUL_LO_U32" in line)
    lines[last] = lines[last].replace(*damage)
    (tmp_path / "m.mir").write_text("\n".join(lines))
    done = gcnsched("submit", "m.mir", *options, "--json", "-", cwd=tmp_path, status=2)
    assert f"gcnsched: m.mir: line {last + 1}: " in done.stderr
    assert [row["status"] for row in json.loads(done.stdout)["functions"]] == ["ok", "failed"]


def truncated_mir():
    mir = lower(tiny_module("a"), "gfx906")
    return mir[: mir.index("V_MUL_LO_U32")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.bc", None, "(?i)no such file"),
        ("empty.bc", lambda: "", "empty"),
        ("cut.ll", lambda: tiny_module("a")[:-90], r"line \d+"),
        ("cut.mir", truncated_mir, r"line \d+|truncated"),
        ("x86.ll", lambda: tiny_module().replace("amdgcn-amd-amdhsa", "x86_64-linux"), "AMDGPU"),
        ("any.ll", lambda: tiny_module("a").replace("target-cpu", "other"), "--mcpu"),
    ],
)
def test_an_unusable_file_is_one_line_and_loses_no_result(tmp_path, name, content, cause):
    if content:
        (tmp_path / name).write_text(content())
    (tmp_path / "out.json").write_text("earlier")
    done = gcnsched("submit", name, "--json", "out.json", cwd=tmp_path, status=2)
    assert re.fullmatch(rf"gcnsched: {name}: .*\ngcnsched: out.json was not .*\n", done.stderr)
    assert re.search(cause, done.stderr)
    assert (done.stdout, (tmp_path / "out.json.previous").read_text()) == ("", "earlier")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--strategy max-ipl", "unknown 'max-ipl'"),
        ("--mcpu gfx9000", "unknown GPU"),
        ("--function (", "not a regular expression"),
        ("--function zebra", "no function matches"),
        ("--mfma-shadow", "needs --verify"),
        ("--detach", "needs --redis"),
        ("--json - --html -", "cannot both"),
        ("--json m.ll", "overwrite an input"),
        ("--html nowhere/out.html", "cannot write"),
        ("--emit-mir m.ll", "Not a directory"),
        ("--llc-arg=-no-such-flag", "Unknown command line argument"),
    ],
)
def test_bad_usage_is_one_line(module, options, cause):
    done = gcnsched("submit", "m.ll", *options.split(), cwd=module.parent, status=2)
    (line,) = done.stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("victims", "blow", "status"),
    [
        ("client", signal.SIGINT, 130),
        ("client", signal.SIGTERM, 143),
        ("client", signal.SIGKILL, -9),
        ("client and runner", signal.SIGKILL, -9),
    ],
)
def test_no_child_and_no_file_outlives_the_client(module, tmp_path, victims, blow, status):
    # The shell's own child stands for an llc behind a wrapper, deep in a long compile.
    llc = wrapped_llc(tmp_path, 'case "$*" in *-stop-before=machine-scheduler*) sleep 600; esac')
    mark, outputs = uuid.uuid4().hex, tmp_path / "outputs"
    outputs.mkdir()
    arguments = ("submit", module, "--llc", llc, "--json", outputs / "out.json")
    with start_gcnsched(*arguments, env={MARK: mark}) as client:
        wait_for(lambda: any(line.startswith("sleep") for line in marked_processes(mark).values()))
        runners = [pid for pid, line in marked_processes(mark).items() if "runner_main" in line]
        if "runner" in victims:
            client.send_signal(signal.SIGSTOP)  # it gets no chance to clean up after them
            for pid in runners:
                os.kill(pid, blow)
        client.send_signal(blow)
        assert client.communicate(timeout=60) == ("", "")
    assert client.returncode == status
    wait_for(lambda: not marked_processes(mark), seconds=10, what="the children to die")
    assert not list(outputs.iterdir())


def test_a_terminal_gets_a_progress_bar_and_stdout_only_json(module):
    ours, theirs = pty.openpty()
    with start_gcnsched(
        "submit", module, "--json", "-", stderr=theirs, env={"TERM": "xterm"}
    ) as client:
        os.close(theirs)
        stdout, _ = client.communicate(timeout=120)
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while True:
            shown += terminal.read(4096)
    assert b"3/3" in shown
    assert len(json.loads(stdout)["functions"]) == 3


def test_a_function_that_llvm_removes_gets_a_warning_in_place_of_a_row(tmp_path):
    extra = 'define void @newer() "target-features"="+gfx11-insts" "target-cpu"="gfx906" {ret void}'
    (tmp_path / "m.ll").write_text(tiny_module("a", extra=extra))
    report = submit(tmp_path / "m.ll", "--verify", "--shard-cost", 0)
    assert [(row["name"], row["status"]) for row in report["functions"]] == [("a", "ok")]
    assert any("newer has no row: LLVM removed" in line for line in report["run"]["warnings"])


@pytest.mark.parametrize("version", [19, 22])
def test_a_kernel_without_instructions_has_its_row(version, tmp_path):
    empty = "define amdgpu_kernel void @empty() #0 {\n  unreachable\n}"
    (tmp_path / "m.ll").write_text(tiny_module("other", extra=empty))
    report = submit(tmp_path / "m.ll", "--verify", f"--llc=llc-{version}")
    assert [row["status"] for row in report["functions"]] == ["ok", "ok"]
