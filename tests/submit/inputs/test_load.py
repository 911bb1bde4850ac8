import os
import re
import subprocess

import pytest

from scheduler_core.errors import InputError
from submit.inputs.content import form_of
from submit.support.cache import DiskCache
from tests.support.cli import gcnsched, rows_by_name, stable_rows, submit
from tests.support.llc import CASES, lower, remarks, run_llc, tool
from tests.support.sharding import TRIPLE

BODY = """define amdgpu_kernel void @k(ptr addrspace(1) %p) "target-cpu"="gfx90a" {
  store i32 1, ptr addrspace(1) %p
  ret void
}
"""
KERNEL = TRIPLE + BODY
HOST = 'target triple = "x86_64-pc-linux-gnu"\ndefine void @f() {\n  ret void\n}\n'
NO_GPU = KERNEL.replace('"target-cpu"="gfx90a"', "")
DYNAMIC_LDS = KERNEL + "@smem = external addrspace(3) global [0 x i8]\n"


def bitcode(text):
    command = [tool("llvm-as-22"), "-o", "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param("", "the file is empty", id="empty"),
        pytest.param(" \n\n", "the file is empty", id="blank"),
        pytest.param("int main() {}", "not LLVM bitcode, IR or MIR", id="source-code"),
        pytest.param(b"\x89PNG\r\n\x1a\n\0\0", "not LLVM bitcode, IR or MIR", id="binary"),
        pytest.param(KERNEL[:-15], "line 3|:3:", id="truncated-text"),
        pytest.param("oops\n" + KERNEL, "line 1|:1:", id="stray-first-line"),
        pytest.param(KERNEL.replace("i32 1", "i32 %p"), "line 3|:3:", id="ill-typed"),
        pytest.param(TRIPLE, "defines no function", id="no-function"),
        pytest.param(HOST, "not an AMDGPU module: its target is x86_64", id="host"),
        pytest.param(NO_GPU, "no target GPU.*--mcpu", id="no-target"),
        pytest.param(
            KERNEL.replace("gfx90a", "gfx9000"), "unknown GPU 'gfx9000'", id="unknown-gpu"
        ),
        pytest.param(
            KERNEL + BODY.replace("@k", "@j").replace("90a", "942"),
            "gfx90a and gfx942; choose with --mcpu",
            id="two-gpus",
        ),
    ],
)
def test_bad_input_gets_one_line_with_the_cause(write, refusal, content, cause):
    assert re.search(cause, refusal(write("k.ll", content)))


def test_missing_inputs_are_named(tmp_path, refusal):
    assert refusal(tmp_path / "absent.ll") == "No such file or directory"
    assert refusal(tmp_path / "*.bc") == "no file matches this pattern"
    assert refusal(tmp_path) == "the folder holds no file"
    (tmp_path / "notes.txt").write_text("nothing")
    assert refusal(tmp_path) == "holds no AMDGPU module"


def test_truncated_bitcode_and_mir_are_refused(write, refusal):
    assert "bitcode" in refusal(write("k.bc", bitcode(KERNEL)[:-400]))
    mir = lower(KERNEL, "gfx90a")
    cut = mir[: mir.index("S_ENDPGM")].rstrip()
    assert refusal(write("k.mir", cut)).startswith(f"line {cut.count(chr(10)) + 1}: truncated")
    assert "no machine function" in refusal(write("k.mir", mir[: mir.index("\n---\n")]))


def test_mir_that_ends_between_two_functions_is_noticed(write, load):
    mir = lower(KERNEL + BODY.replace("@k", "@lost"), "gfx90a")
    assert load(write("k.mir", mir))[1].warnings == []
    _, problems = load(write("k.mir", mir[: mir.rindex("---\n")]))
    assert re.search("no machine code.*lost", problems.warnings[0])


def test_bitcode_that_is_too_new_gets_the_way_forward(write):
    old_llc = tool("llc-19")
    path = write("k.bc", bitcode(KERNEL.replace("%p)", "captures(none) %p)")))
    stderr = gcnsched("submit", path, "--llc", old_llc, status=2).stderr
    assert re.search("LLVM22.* is too new for LLVM 19.*--llc", stderr)


def test_a_folder_runs_what_it_can_and_reports_the_rest(write, load, tmp_path):
    for name, content in {
        "a/good.ll": KERNEL,
        "b/no-suffix": bitcode(KERNEL),
        "host.bc": bitcode(HOST),
        "broken.bc": b"garbage",
        "README": "Kernels.",
        "ci.yml": "---\nname: build\n",
        ".git/hidden.ll": KERNEL,
    }.items():
        write(name, content)
    os.mkfifo(tmp_path / "pipe.ll")
    (tmp_path / "loop").symlink_to(tmp_path)
    sources, problems = load(tmp_path)
    assert [source.name for source in sources] == ["b/no-suffix", "a/good.ll"]  # largest first
    assert [line.split(": ")[0] for line in problems.errors] == [f"{tmp_path}/broken.bc"]
    assert [line.split(": ")[:2] for line in problems.warnings] == [
        [f"{tmp_path}/host.bc", "skipped"]
    ]


def test_names_are_short_unless_they_clash(write, load, tmp_path):
    paths = [write(name, KERNEL) for name in ("x/one/k.ll", "x/two/k.ll", "x/two/j[1].ll")]

    def names(*arguments):
        return sorted(source.name for source in load(*arguments)[0])

    assert names(*paths, paths[0]) == ["j[1].ll", "one/k.ll", "two/k.ll"]
    assert names(tmp_path / "x/one", tmp_path / "x/two") == ["j[1].ll", "one/k.ll", "two/k.ll"]
    assert names(tmp_path / "**/k.*") == ["x/one/k.ll", "x/two/k.ll"]
    assert names(write(os.fsdecode(b"\xff.ll"), KERNEL)) == ["\\xff.ll"]


def test_standard_input_and_one_bad_file_through_the_command(write):
    plain = stable_rows(submit(write("stdin", KERNEL), "--no-cache"))
    piped = submit("-", write("empty.ll", ""), "--no-cache", stdin=bitcode(KERNEL), status=2)
    assert stable_rows(piped) == plain
    assert piped["run"]["input_errors"][0].endswith("empty.ll: the file is empty")


def test_retargeting_makes_llc_compile_for_the_gpu_asked_for(write, load):
    text = KERNEL.replace('"gfx90a"', '"gfx1100" "target-features"="+gfx11-insts,+wavefrontsize32"')
    sources, _ = load(write("k.ll", text), mcpus=["gfx1100", "gfx906", "gfx906"])
    assert [source.target.mcpu for source in sources] == ["gfx1100", "gfx906"]
    assert sources[0].warnings == ()
    assert sources[1].warnings[0].startswith("built for gfx1100, retargeted to gfx906")
    assert remarks(sources[1].text, "gfx906") == remarks(NO_GPU, "gfx906")


def test_retargeting_within_rdna_keeps_the_wave_size(write, load):
    text = KERNEL.replace('"gfx90a"', '"gfx1100" "target-features"="+gfx11-insts,+wavefrontsize64"')
    (source,), _ = load(write("k.ll", text), mcpus=["gfx1030"])
    assert '"target-features"="+wavefrontsize64"' in source.text


def test_mir_is_not_retargeted_and_a_mistyped_gpu_is_refused(write, load, refusal):
    path = write("k.mir", lower(KERNEL, "gfx90a"))
    assert "cannot be retargeted to gfx942" in refusal(path, mcpus=["gfx942"])
    with pytest.raises(InputError, match="did you mean gfx90a"):
        load(path, mcpus=["gfx90A"])


@pytest.mark.parametrize("encode", [str.encode, bitcode])
def test_a_module_without_a_triple_is_taken_for_amdgpu(write, load, encode):
    (source,), problems = load(write("k", encode(BODY)))
    assert TRIPLE in source.text
    assert "assuming amdgcn-amd-amdhsa" in problems.warnings[0]


@pytest.mark.parametrize("suffix", ["ll", "mir"])
def test_shaders_without_a_triple_compile_as_with_llcs_bare_one(write, suffix):
    conventions = ("ps", "vs", "gs", "hs", "cs", "gfx")
    shader = (
        "define amdgpu_{0} float @{0}(float %x) {{\n  %y = fadd float %x, 1.0\n  ret float %y\n}}\n"
    )
    texts = {each: shader.format(each) for each in conventions}
    with_triple = {each: f'target triple = "amdgcn"\n{text}' for each, text in texts.items()}
    if suffix == "mir":
        texts = {
            each: re.sub(".*target triple.*\n", "", lower(text, "gfx1100"))
            for each, text in with_triple.items()
        }
    paths = [write(f"{each}.{suffix}", text) for each, text in texts.items()]
    report = submit(*paths, "--mcpu", "gfx1100", "--verify", "--no-cache")
    assert sum("assuming amdgcn--" in line for line in report["run"]["warnings"]) == len(paths)
    for name, row in rows_by_name(report).items():
        assembly = run_llc(with_triple[name], "gfx1100").stdout
        assert f"; NumVgprs: {row['llvm']['vgpr']}\n" in assembly
        assert f"; TotalNumSgprs: {row['llvm']['sgpr']}\n" in assembly


@pytest.mark.parametrize("system", ["amd-amdhsa", "amd-amdpal", "mesa-mesa3d", "-"])
def test_the_assembly_for_every_system_is_recognised_by_its_start(system):
    assembly = run_llc(f'target triple = "amdgcn-{system}"\n{BODY}', "gfx90a").stdout
    assert form_of(assembly[: assembly.index("k:")].encode()) == "assembly"


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("// A copy.\nk:\n  s_load_dwordx2 s[0:1], s[4:5], 0\n", "assembly"),
        ("/* Nothing. */\nk:\n  s_endpgm\n", "assembly"),
        ("Notes\ns_waitcnt is what waits.\ns_endpgm ends a wave.\n", "unknown"),
        ("name: release\nwith:\n  body: |\n    What is new\n", "unknown"),
    ],
)
def test_hand_written_code_is_told_from_other_text(text, form):
    assert form_of(text.encode()) == form


@pytest.mark.parametrize(
    ("option", "expected", "warned"), [(None, 0, True), (0, 0, False), (512, 512, False)]
)
def test_launch_time_lds(write, load, option, expected, warned):
    (source,), problems = load(write("k.ll", DYNAMIC_LDS), dynamic_lds_bytes=option)
    assert source.target.dynamic_lds_bytes == expected
    assert any("--dynamic-lds" in line for line in problems.warnings) == warned


def test_unoptimised_bitcode_is_flagged_and_can_be_optimised(clang, load):
    device_ir = "--offload-device-only -emit-llvm"
    early = clang(f"{device_ir} -Xclang -disable-llvm-passes", ("gfx90a",))  # as --save-temps
    (real,), quiet = load(clang(device_ir, ("gfx90a",)))
    (optimised,), still_quiet = load(early, optimise=True)
    assert re.search("looks unoptimised.*--optimise", load(early)[1].warnings[0])
    assert "-O0" in load(clang(f"{device_ir} -O0", ("gfx90a",)))[1].warnings[0]
    assert quiet.warnings == still_quiet.warnings == []
    assert remarks(optimised.text, "gfx90a") == remarks(real.text, "gfx90a")


def test_a_stale_attribute_is_named_with_its_replacement(load):
    (warning,) = load(CASES / "stale_agpr_attr.ll")[1].warnings
    assert re.search("amdgpu-no-agpr.*amdgpu-agpr-alloc=0", warning)


def test_an_unchanged_module_is_not_parsed_again(write, load, llvm, tmp_path, monkeypatch):
    parsed = []
    read_ir = llvm.read_ir
    monkeypatch.setattr(llvm, "read_ir", lambda data: parsed.append(data) or read_ir(data))
    text = (CASES / "roundtrip_drift.ll").read_text()
    with DiskCache(tmp_path / "cache") as cache:
        first, again, edited = (
            load(write("k.ll", content), cache=cache)[0][0].text
            for content in (text, text, text + BODY)
        )
    assert first == again != edited
    assert len(parsed) == 2
