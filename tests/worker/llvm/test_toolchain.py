import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from scheduler_core.errors import InputError
from scheduler_core.target.module_target import ModuleTarget
from tests.support.llc import tool
from tests.support.tiny import tiny_module
from worker.errors import LlvmError
from worker.llvm.discovery import find_toolchain
from worker.llvm.flags import check_llc_flags
from worker.llvm.toolchain import Embedded

# The parser checks a module with debug info by itself, and aborts if that is broken.
ABORTS_THE_PARSER = b"""
define i32 @f() {
  %a = add i32 %a, 1
  ret i32 %a
}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
"""


@pytest.fixture(scope="module", params=["embedded", "llc", "llc without opt"])
def toolchain(request, tmp_path_factory):
    llc = None
    if "without" in request.param:
        llc = Path(shutil.copy(tool("llc-22"), tmp_path_factory.mktemp("bin")))
    found = find_toolchain(llc, verify=request.param != "embedded")
    yield found
    found.close()


def bitcode(text):
    done = subprocess.run(
        [tool("llvm-as-22")], input=text.encode(), capture_output=True, check=True
    )
    return done.stdout


def test_bitcode_and_text_read_as_the_same_functions(toolchain):
    text = toolchain.read_ir(tiny_module("k").encode())
    from_bitcode = toolchain.read_ir(bitcode(text))
    assert "define amdgpu_kernel void @k(" in text
    assert text[text.index("target datalayout") :] in from_bitcode


def test_unsaid_alignments_come_from_the_target(toolchain):
    extra = "define i64 @f(ptr %p) {\n %v = load i64, ptr %p\n ret i64 %v\n}"
    assert "load i64, ptr %p, align 8" in toolchain.read_ir(tiny_module(extra=extra).encode())


def test_strings_keep_bytes_that_are_not_utf8(toolchain):
    text = tiny_module().encode() + b'@s = addrspace(4) constant [2 x i8] c"\xe9\xff"'
    assert r'c"\E9\FF"' in toolchain.read_ir(text)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        pytest.param(b"define void @f() {\n nonsense\n}", "line 2: expected instr", id="syntax"),
        pytest.param(ABORTS_THE_PARSER.partition(b"!")[0], "Only PHI nodes", id="invalid"),
        pytest.param(ABORTS_THE_PARSER, "(?i)broken module|Only PHI", id="abort"),
        pytest.param(b"BC\xc0\xde\x35\x14\0\0\5\0\0\0", r"\w", id="truncated"),
    ],
)
def test_bad_ir_is_one_line_and_the_next_module_is_read(toolchain, data, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        toolchain.read_ir(data)
    assert "\n" not in str(refusal.value)
    assert "@k(" in toolchain.read_ir(tiny_module("k").encode())


@pytest.mark.parametrize("verify", [False, True])
def test_optimising_removes_a_stack_slot(verify):
    extra = """define i32 @f(i32 %x) {
      %slot = alloca i32, addrspace(5)
      store i32 %x, ptr addrspace(5) %slot
      %y = load i32, ptr addrspace(5) %slot
      ret i32 %y
    }"""
    toolchain = find_toolchain(None, verify)
    assert "ret i32 %x" in toolchain.optimise(tiny_module(extra=extra), ModuleTarget("gfx906"))
    toolchain.close()


def test_builds_differ_where_the_llvm_does():
    toolchains = [
        find_toolchain(Path(name), False) for name in ("llc-22", tool("llc-22"), "llc-19")
    ]
    first, same, older = (toolchain.build for toolchain in toolchains)
    assert first == same != older
    assert find_toolchain(None, False).build not in (first, older)
    assert [toolchain.version[:3] for toolchain in toolchains] == ["22.", "22.", "19."]


@pytest.mark.parametrize(
    ("llc", "cause"),
    [("/no/such/llc", "no such program"), ("true", "not an llc"), (__file__, "Permission denied")],
)
def test_a_program_that_is_no_llc_is_refused(llc, cause):
    with pytest.raises(InputError, match=cause):
        find_toolchain(Path(llc), False)


def test_verify_without_any_llc_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="install llvm-22"):
        find_toolchain(None, True)


def test_a_gpu_that_llc_would_ignore_is_an_error():
    with pytest.raises(LlvmError, match="does not know gfx950"):
        find_toolchain(Path("llc-19"), False).lower(
            tiny_module("k", mcpu="gfx950"), ModuleTarget("gfx950")
        )


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("-no-such-flag", "Unknown command line argument '-no-such-flag'"),
        ("-amdgpu-sched-strategy=max-ipl", "has no such strategy"),
        ("-O0", "runs no machine scheduler"),
        ("-stop-after=greedy", "sets this itself"),
    ],
)
def test_bad_llc_flags_are_refused(flag, cause):
    llc = find_toolchain(None, True)
    check_llc_flags(llc, ["-amdgpu-sched-strategy=max-ilp"])
    with pytest.raises(InputError, match=cause):
        check_llc_flags(llc, [flag])


def test_the_embedded_version_is_the_one_that_llvmlite_reports():
    script = "from llvmlite import binding; print(*binding.llvm_version_info, sep='.')"
    reported = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    with closing(Embedded()) as toolchain:
        assert toolchain.version == reported
