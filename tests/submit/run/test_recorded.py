"""A result file is data: whatever it names, no program of its choice is run or offered."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from scheduler_core.errors import InputError
from submit.cluster.reproducers import drop_foreign_commands
from submit.compare import files
from submit.compare.comparison import compare
from submit.compare.gates import Gates
from submit.compare.page import lay_out
from submit.inputs.launches import LaunchRule
from submit.inputs.source import InputOptions
from submit.output.html.report_page import render_report
from submit.reduce.named import Named, request_for
from submit.request import Request
from submit.run.arguments import input_arguments
from submit.run.recorded import recorded_request
from tests.support import made_up
from tests.support.cli import gcnsched
from tests.support.examples import FOLDER
from tests.support.tiny import one_shard, tiny_module
from worker.llvm.toolchain import Embedded
from worker.protocol import Job, ShardResult
from worker.stages.failures import attach_reproducers

SOURCE = FOLDER / "src" / "gemm.hip"
FLAGS = "-nogpuinc -nogpulib -DUNUSED=4"
ILP = "--llc-arg=-amdgpu-sched-strategy=max-ilp"
# In each, `evil` is the program, or leads to it.
PROGRAMS = ("pr/llc-22/evil", "./evil", "evil", "evil/llc", "evil/clang-22", "../evil/hipcc")
COMPILE_FLAGS = (
    *("-fplugin=evil", "-fpass-plugin=evil", "-Xclang -load -Xclang evil", "-Xclang=-load=evil"),
    *("-Bevil", "-B evil", "--prefix=evil", "@evil", "-I @evil", "-D @evil", "-include @evil"),
    *("--config evil", "--config=evil", "--config-user-dir=evil", "-ccc-install-dir evil"),
    *("--rocm-path=evil", "--hip-path=evil", "--gcc-toolchain=evil", "--ld-path=evil"),
    *("-fuse-ld=evil", "-Wl,-plugin,evil", "-Wp,-load,evil", "-Wa,evil", "-Xlinker evil"),
    *("-mllvm -load=evil", "-mllvm=-load=evil", "-Xarch_device -fplugin=evil", "-I -fplugin=evil"),
    *("'-DA=$(evil)'", "'-DA=`evil`'", "'-DA=1;evil'", "'-Ia|evil'", "'-DA=1\nevil'", "-x evil"),
)
LLC_FLAGS = ("-load=evil", "--load=evil", "-load-pass-plugin=evil", "@evil", "-O3 -load=evil")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A folder as a pull request could make it. Each of its programs leaves the file `ran`."""
    monkeypatch.chdir(tmp_path)
    Path("evil").mkdir()
    for name in ("llc", "clang-22", "hipcc", "python"):
        Path("evil", name).write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
        Path("evil", name).chmod(0o755)
    command = {"directory": ".", "file": "k.hip", "command": "./hipcc -c k.hip"}
    for name in ("compile_commands.json", "looks_like_ir.ll"):
        Path("evil", name).write_text(json.dumps([command]))
    Path("k.ll").write_text(tiny_module("k"))
    return tmp_path


def forged_run(random):
    """One or more ways to name a program, among harmless options."""
    builds = "evil", "evil/compile_commands.json", "evil/looks_like_ir.ll", "evi[l]", "evil/*.ll"
    program, flag = random.choice(PROGRAMS), random.choice(COMPILE_FLAGS)
    option = random.choice(["--llc", "--compiler", "--triton", "--ll", "--comp", "--old-llc"])
    words = random.choice(
        [
            [f"{option}={program}"],
            [option, program],
            [f"--compile-flags=-O2 {flag} -DN=4"],
            ["--compile-flags", flag],
            [f"--llc-arg={random.choice(LLC_FLAGS)}"],
        ]
    )
    ways = [
        {"input_options": ["--optimise", *words]},
        {"inputs": {"m.bc": ["k.ll", *words]}},
        {"inputs": {"m.bc": [random.choice([str, os.path.abspath])(random.choice(builds))]}},
        {"options": Job(verify=True, llc_args=("-O2", random.choice(LLC_FLAGS)))},
    ]
    run = {"inputs": {"m.bc": ["k.ll"]}, "llvm_build": "another"}
    for way in random.sample(ways, random.choice([1, 1, 2])):
        run |= way
    return run


def test_no_command_that_is_offered_or_run_has_anything_that_leads_to_a_program(checkout):
    random, nothing = Random(0), Named("--", None, None, None, (), ())
    old, accepted = made_up.report(made_up.verified("k"), inputs={"m.bc": ["k.ll"]}), 0
    for trial in range(600):
        new = made_up.report(made_up.verified("k", waves=4, vgpr=128), **forged_run(random))
        commands = []
        for pair in ((old, new), (made_up.report(*old.functions, **forged_run(random)), new)):
            comparison = compare(*pair, Gates())
            comparison.files = "old.json", "new.json"
            commands += lay_out(comparison, 5).next_steps.values()
        commands += re.findall(r"(?m)^    gcnsched .*", files.render(comparison, "md", 5))
        if trial % 30 == 0:
            commands += re.findall(r'"commands":.*', render_report(new))
        assert len(commands) >= 4
        try:
            commands.append(repr(request_for(new.run, new.functions[0], nothing)))
            accepted += 1
        except InputError as error:
            commands.append(str(error))
        assert [each for each in commands if "evi" in each.replace(str(checkout), "")] == []
    assert 100 < accepted < 500


def test_all_options_that_are_data_are_taken():
    figures = {"dynamic_lds": 8, "workgroup_size": "64", "grid": "4x4", "arguments": "1,_"}
    rules = tuple(LaunchRule(function="a=b", **dict([each])) for each in figures.items())
    flags = (
        "-O2 -std=c++17 -I ../my\\ headers -Iinclude -DN=4 -D 'F(x)=(x*2)' -UM -ffast-math -Wall"
    )
    options = InputOptions(
        dynamic_lds_bytes=4,
        optimise=True,
        opt_level=2,
        launches=rules,
        compiler="clang-22",
        compile_flags=(*shlex.split(flags), "-mllvm", "-amdgpu-early-ifcvt"),
        measured=(Path("/trace"),),
    )
    request = Request(
        inputs=(), input_options=options, llc=Path("llc-22"), route="mir", cache_dir=Path("/cache")
    )
    run = made_up.report(input_options=input_arguments(request), options=request.job).run
    assert recorded_request(run) == (request, ())


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Two runs of a source, of which the second has a regression."""
    folder = tmp_path_factory.mktemp("results")
    source = SOURCE, "--mcpu=gfx90a", f"--compile-flags={FLAGS}", "--function=Li4E"
    options = "--verify", "--strategy=none", "--route=mir"
    gcnsched("submit", *source, *options, "--json", folder / "old.json")
    gcnsched("submit", *source, *options, ILP, "--json", folder / "new.json")
    return folder


def forge(results, **fields):
    for name in ("old.json", "new.json"):
        report = json.loads((results / name).read_text())
        report["run"] |= fields
        Path(name).write_text(json.dumps(report))


REDUCE = "reduce", "old.json", "new.json", "sgemm", "--output=r.ll", "--time-limit=0"


@pytest.mark.parametrize(
    ("fields", "cure"),
    [
        ({"input_options": ["--llc=evil/llc"], "llvm_build": "patched"}, "with --old-llc"),
        ({"input_options": ["--compiler=evil/clang-22"]}, "with --compiler"),
        ({"input_options": ["--compile-flags=-Bevil -fplugin=x.so"]}, "with --compile-flags"),
        ({"inputs": {"gemm.hip": ["evil"]}}, "the build with --input"),
        ({"inputs": {"gemm.hip": ["evil/looks_like_ir.ll"]}}, "the build with --input"),
        ({"inputs": {"gemm.hip": ["gone.ll"]}}, "is not here; name it with --input"),
    ],
)
def test_reduce_runs_nothing_and_says_what_to_name(results, checkout, fields, cure):
    forge(results, **fields)
    assert cure in gcnsched(*REDUCE, status=2).stderr
    assert not Path("ran").exists()


def test_explain_runs_the_old_compiler_only_once_the_user_names_it(results, checkout):
    forge(results, input_options=["--llc=evil/llc"], llvm_build="patched")
    asking = "explain", FOLDER / "saxpy.ll", "saxpy", "--against=old.json", "--route=mir"
    report = json.loads(Path("old.json").read_text())
    report["functions"][0] |= {"name": "saxpy", "mcpu": "gfx90a"}
    Path("old.json").write_text(json.dumps(report))
    assert "name its llc or clang with --old-llc" in gcnsched(*asking, "--mcpu=gfx90a").stdout
    assert not Path("ran").exists()
    gcnsched(*asking, "--mcpu=gfx90a", "--old-llc=evil/llc")
    assert Path("ran").exists()


def test_a_source_with_plain_flags_is_reduced_with_nothing_named(results, checkout):
    forge(results)
    assert "waves in place of" in gcnsched(*REDUCE).stdout


def test_the_commands_for_a_build_stop_until_it_is_named_and_then_run(tmp_path):
    compile = f"clang++-22 -x hip --offload-arch=gfx90a -O3 {FLAGS} -c {shlex.quote(str(SOURCE))}"
    compile += " -gline-tables-only -grecord-command-line"
    entry = {"directory": ".", "file": str(SOURCE), "command": compile}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
    options = ".", "--function=Li4E", "--verify", "--strategy=none", "--route=mir"
    gcnsched("submit", *options, "--json=old.json", cwd=tmp_path)
    gcnsched("submit", *options, ILP, "--json=new.json", cwd=tmp_path)
    said = gcnsched("compare", "old.json", "new.json", cwd=tmp_path, status=1).stdout
    command = re.search(r"(?m)^For a bug report: (.*)", said)[1]
    command = command.replace(" -o ", " --time-limit=0 -o ")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    def in_shell(**variables):
        environment = {"PATH": path, "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]} | variables
        return subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert 'Next: gcnsched explain "${BUILD:?' in said
    assert "BUILD: the folder of the build" in in_shell().stderr
    assert "waves in place of" in in_shell(BUILD=".", OLD_BUILD=".").stdout
    module = (tmp_path / "reduced.ll").read_text()
    assert ("DICompileUnit" in module, "UNUSED" in module, str(FOLDER) in module) == (
        True,
        False,
        False,
    )


def test_a_reproducer_from_redis_keeps_our_commands_and_loses_all_others():
    job = Job(verify=True, llc_args=("-amdgpu-sched-strategy=max-ilp",))
    toolchain = Embedded()
    shard = one_shard(toolchain, tiny_module("k"))
    toolchain.close()
    result = ShardResult(rows=[made_up.failed("k")])
    attach_reproducers(shard, job, result)
    ((name, honest),) = result.files.items()
    assert honest.count(b"RUN:") == 2
    forged = "evil %s", "llc -load=evil < %s", "gcnsched submit --llc=evil %s", "llc ;evil < %s"
    result.files[name] += "".join(f"; RUN: {each}\n" for each in forged).encode()
    drop_foreign_commands(result)
    assert result.files[name] == honest
