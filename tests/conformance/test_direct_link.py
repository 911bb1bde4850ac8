"""A schedule that is made for the IR which lld saves applies in that link."""

import re
import shutil

import pytest

from scheduler_core.schedule_file import encode_schedules
from tests.support.cli import gcnsched, submit
from tests.support.examples import FOLDER
from tests.support.hip import device_bitcode
from tests.support.launchers import script
from tests.support.llc import CASES, tool
from tests.support.replay import flags_for, outcomes, run
from worker.llvm.program import find_program, identify
from worker.plugin.build import plugin_for
from worker.plugin.schedule_table import encode_table

# The optimiser leaves its use lists in an order that changes instruction selection.
SENSITIVE = CASES / "schedules" / "panels.hip"
# It has the data layout of an older LLVM, and gets other instructions at -O3 than at -O2.
OLDER = CASES / "stale_agpr_attr.ll"


def link(folder, bitcode, *flags, version=22):
    command = f"ld.lld-{version}", "-shared", "-plugin-opt=mcpu=gfx90a", bitcode
    return run(*command, *flags, "-o", folder / "a.so")


@pytest.mark.parametrize(
    ("source", "version", "for_link", "for_search"),
    [
        pytest.param(SENSITIVE, 22, [], [], id="use-lists"),
        pytest.param(SENSITIVE, 19, [], [], id="use-lists-19"),
        pytest.param(SENSITIVE, 22, ["--lto-partitions=2"], [], id="partitions"),
        pytest.param(OLDER, 22, [], [], id="layout-and-level"),
        pytest.param(OLDER, 22, ["--lto-O3"], ["-O3"], id="another-level"),
    ],
)
def test_the_link_has_the_fingerprints_of_its_saved_ir(
    source, version, for_link, for_search, tmp_path
):
    bitcode, lld = tmp_path / "in.bc", f"ld.lld-{version}"
    if source == OLDER:
        run("llvm-as-22", source, "-o", bitcode)
    else:
        hip = "-x hip --offload-arch=gfx90a --offload-device-only -nogpuinc -nogpulib -fgpu-rdc"
        run(f"clang-{version}", *hip.split(), "-O3", "-emit-llvm", "-c", source, "-o", bitcode)
    link(tmp_path, bitcode, *for_link, "--save-temps", version=version)
    options = "--compiler", lld, "--verify", "--strategy=none", *for_search
    report = submit(*tmp_path.glob("*.precodegen.bc"), *options)
    ours = {row["name"]: row["identity"].split()[2] for row in report["functions"]}
    assert any("level of its link" in each for each in report["run"]["warnings"]) != bool(
        for_search
    )

    # The remark about a stale line has the fingerprint that the link itself finds.
    (plugin := tmp_path / "p.so").symlink_to(plugin_for(identify(find_program(lld))))
    lines = [f"{name} gfx90a {'0' * 32} O3 0" for name in ours]
    plugin.with_suffix(".schedules").write_bytes(encode_table(lines))
    done = link(tmp_path, bitcode, *for_link, f"--load-pass-plugin={plugin}", version=version)
    said = re.findall(r"gcnsched: (\S+): schedule stale.*?(\w{32});", done.stdout + done.stderr)
    assert dict(said) == ours != {}


def test_what_schedules_calls_fitting_applies(tmp_path):
    bitcode, file = device_bitcode(SENSITIVE, "gfx90a", tmp_path), tmp_path / "s"
    link(tmp_path, bitcode, "--save-temps")
    inputs = *tmp_path.glob("*.precodegen.bc"), "--compiler", "ld.lld-22"
    added = submit(*inputs, "--emit-schedules", file)["run"]["schedules"]["added"]
    assert "fits" in gcnsched("schedules", file, *inputs).stdout
    done = link(tmp_path, bitcode, *flags_for(file, "ld.lld-22"))
    assert outcomes(done) == {name: "applied" for name, _ in added} != {}


def test_an_lld_without_its_llvm_is_refused(tmp_path):
    lld = shutil.copy(tool("ld.lld-22"), tmp_path / "ld.lld")
    (tmp_path / "llc").symlink_to(tool("llc-19"))
    refusal = gcnsched("submit", FOLDER / "saxpy.ll", "--compiler", lld, status=2).stderr
    assert "no llc or clang of its LLVM" in refusal


@pytest.mark.parametrize(
    ("lld", "cause"),
    [
        ('exec ld.lld-19 "$@"', "of another build of LLVM"),
        ('case "$*" in *load-pass-plugin*) exit 1; esac; exec ld.lld-22 "$@"', "fails its trial"),
        ('exec ld.lld-22 "$@"', None),
    ],
)
def test_a_clangs_linker_gets_the_plug_in_only_after_a_trial(lld, cause, tmp_path):
    (file := tmp_path / "s").write_bytes(encode_schedules([]))
    script(tmp_path / "ld.lld", lld)
    clang = script(tmp_path / "cc", f'exec clang-22 -B{tmp_path} "$@"')
    done = gcnsched("flags", file, "--compiler", clang)
    assert "-fpass-plugin" in done.stdout
    assert ("-Xoffload-linker" in done.stdout) == (cause is None)
    assert cause in done.stderr if cause else done.stderr == ""
