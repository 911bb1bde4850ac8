"""`gcnsched flags` builds the plug-in, or says what is missing."""

import shutil

import pytest

from scheduler_core.schedule_file import encode_schedules
from tests.support.cli import gcnsched, submit
from tests.support.launchers import script
from tests.support.llc import tool
from tests.support.replay import flags_for
from tests.support.tiny import tiny_module
from worker.llvm.program import find_program, identify
from worker.plugin.build import compile_cxx


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "app.schedules"
    path.write_bytes(encode_schedules([]))
    return path


@pytest.fixture
def without_headers(tmp_path):
    """A copy of llc with no llvm-config beside it, and settings under which nothing is cached."""
    llc = shutil.copy(tool("llc-22"), tmp_path / "llc")
    return llc, {"GCNSCHED_PLUGIN_DIR": str(tmp_path / "plugins")}


def test_without_headers_it_names_the_package(file, without_headers):
    llc, env = without_headers
    done = gcnsched("flags", file, "--compiler", llc, env=env, status=2)
    assert done.stdout == ""
    assert "install llvm-22-dev" in done.stderr


def test_without_headers_verify_goes_through_mir_and_a_schedule_file_is_refused(
    file, without_headers, tmp_path
):
    llc, env = without_headers
    (tmp_path / "m.ll").write_text(tiny_module("k"))
    options = (tmp_path / "m.ll", "--llc", llc)
    run = submit(*options, "--verify", env=env)["run"]
    assert (run["route"], run["warnings"]) == ("mir", [])
    before = file.read_bytes()
    done = gcnsched("submit", *options, "--emit-schedules", file, env=env, status=2)
    assert "install llvm-22-dev" in done.stderr
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("compiler", "cause"), [("no-such-c++", "needs a C++ compiler"), ("false", "cannot build")]
)
def test_a_failed_build_is_named_and_not_kept(file, compiler, cause, tmp_path):
    env = {"GCNSCHED_PLUGIN_DIR": str(tmp_path / "plugins"), "CXX": compiler}
    assert cause in gcnsched("flags", file, "--compiler", "llc-22", env=env, status=2).stderr
    assert list(tmp_path.rglob("*.so")) == []


def test_programs_of_one_llvm_share_one_build(file):
    flags_for(file, "llc-22")
    for program in ("llc-22", "clang++-22", "ld.lld-22"):
        assert ".so" in gcnsched("flags", file, "--compiler", program, env={"CXX": "false"}).stdout


def test_it_finds_the_clang_behind_a_wrapper(file, tmp_path):
    """As hipcc does, it links for HIP unless it sees -c, and that needs ROCm's libraries."""
    link = 'case " $* " in *" -c "*) ;; *) link="--hip-link --offload-arch=gfx90a"; esac'
    hipcc = script(
        tmp_path / "hipcc", f'echo "HIP version: 6.2"\n{link}\nexec clang++-22 $link "$@"'
    )
    assert flags_for(file, str(hipcc)) == flags_for(file, "clang++-22")


@pytest.mark.parametrize(("name", "cause"), [("g++", "not a clang"), ("absent", "no such program")])
def test_another_program_is_refused(file, name, cause):
    assert cause in gcnsched("flags", file, "--compiler", name, status=2).stderr


def test_a_compiler_that_prefers_hip_builds_plain_cxx(tmp_path, monkeypatch):
    """As hipcc does, the script makes HIP the language of whatever has no other."""
    hip = "-x hip --offload-arch=gfx90a -nogpuinc -nogpulib -no-hip-rt"
    monkeypatch.setenv("CXX", str(script(tmp_path / "hipcc", f'exec clang++-22 {hip} "$@"')))
    (source := tmp_path / "p.cpp").write_text("#ifdef __HIP__\n#error HIP\n#endif\n")
    compile_cxx(identify(find_program("llc-22")), source, ["-shared"], tmp_path / "p.so")
    assert (tmp_path / "p.so").exists()
