"""`explain` on inputs whose cause is known, with its figures held against llc's."""

import json
import re
from pathlib import Path

import pytest

from submit.output.causes import main_cause
from submit.output.row_summary import summarise
from submit.report import read_report
from tests.support.cli import gcnsched, submit
from tests.support.llc import CASES, lower, remarks, run_llc
from tests.support.tiny import ABORTS_LLVM, tiny_module

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
EXPECTED = json.loads((CASES / "expected.json").read_text())
SIZE, WAVES = "amdgpu-flat-work-group-size", "amdgpu-waves-per-eu"
TRACKERS = "-amdgpu-use-amdgpu-trackers"


def explain(*arguments):
    return json.loads(gcnsched("explain", *arguments, "--json", "-").stdout)


@pytest.mark.parametrize(
    ("file", "function", "phrases"),
    [
        ("lds_and_waves.ll", "lds_13100", ["LDS limits it: 13,100", "runs only 4", "of 512 bytes"]),
        ("lds_and_waves.ll", "lds_16k_wg64", ["LDS limits it: 16,384", "work-group of 64 "]),
        ("lds_and_waves.ll", "lds_16k_wg_range", ["sizes 64 to 1024", "1 to 8 waves"]),
        ("lds_and_waves.ll", "lds_dynamic", ["dynamic LDS", "--dynamic-lds"]),
        ("lds_and_waves.ll", "waves_unreachable", ["LDS limits", 'ignores "amdgpu-waves-per-eu"']),
        ("lds_and_waves.ll", "waves_capped", ['"amdgpu-waves-per-eu"="2,2" limits it']),
        ("indirect_call_shard.ll", "dispatch", ["198, are those of heavy", "indirect"]),
        ("stale_agpr_attr.ll", "tile8x12", ["spills 24", "amdgpu-no-agpr", "amdgpu-agpr-alloc"]),
        ("roundtrip_drift.ll", "norm48", ["76 VGPRs", "round trip", "76 to 68 VGPRs"]),
    ],
)
def test_each_case_gets_its_real_cause(file, function, phrases):
    route = "mir" if "round trip" in phrases else "plugin"
    options = ("--mcpu", EXPECTED[file]["mcpu"], "--verify", "--route", route)
    answer = explain(CASES / file, function, *options)
    expected, figures = EXPECTED[file]["functions"][function], answer["row"]["llvm"]
    assert (figures["occupancy"], figures["vgpr"]) == (expected["occupancy"], expected["vgprs"])
    causes = " ".join(answer["causes"])
    assert [phrase for phrase in phrases if phrase not in causes] == []
    assert ("dynamic LDS" in causes) == (function == "lds_dynamic")
    if function == "tile8x12":
        fixed = EXPECTED[file]["variants"]["attribute rewritten to amdgpu-agpr-alloc=0"][function]
        (fix,) = [fix for fix in answer["fixes"] if "agpr-alloc" in fix["change"]]
        assert (fix["figures"]["vgpr"], fix["figures"]["vgpr_spills"]) == (fixed["vgprs"], 0)


def with_attribute(text, name, value):
    """The IR with that attribute set on its kernels or, if the value is None, removed."""
    text = re.sub(f'"{name}"="[^"]*"', "", text)
    return text.replace('"target-cpu"', f'"{name}"="{value}" "target-cpu"') if value else text


def variants_of(text, waves):
    """What the manual says is tried, by the words of its fix: the edited IR, and llc's flags."""
    strategies = "max-ilp max-memory-clause iterative-minreg iterative-maxocc iterative-ilp"
    flags = [f"-amdgpu-sched-strategy={name}" for name in strategies.split()]
    variants = {f"compile with -mllvm {flag}": (text, [flag]) for flag in (*flags, TRACKERS)}
    edits = [("amdgpu-agpr-alloc", "0")]
    edits += [(WAVES, waves + 1)] if WAVES not in text else []  # else its maximum is the limit
    edits += [(SIZE, "1,512"), (SIZE, "1,256")] if f'"{SIZE}"="1,1024"' in text else []
    for name, value in edits:
        variants[f'set "{name}"="{value}"'] = with_attribute(text, name, value), []
    for name, value in re.findall(f'"({WAVES}|amdgpu-num-vgpr)"="([^"]*)"', text):
        variants[f'remove "{name}"="{value}"'] = with_attribute(text, name, None), []
    return variants


def times(figures):
    """The time of the launch, and all three times of a wave."""
    cases = "cached", "memory", "latency_only"
    return figures["launch"]["seconds"], *(figures["time"][case] for case in cases)


def is_clearly_faster(one, other):
    shares = [new / old for new, old in zip(times(one), times(other), strict=True)]
    return max(shares) <= 1 and shares[0] < 0.9 and min(shares[1:]) < 0.9


@pytest.mark.parametrize(
    ("name", "mcpu", "attribute", "needed"),
    [
        ("nbody", "gfx906", (SIZE, "1,1024"), f'set "{SIZE}"="1,512"'),
        ("saxpy", "gfx90a", (WAVES, "1,1"), f'remove "{WAVES}"="1,1"'),
        ("stencil", "gfx908", ("amdgpu-num-vgpr", "24"), 'remove "amdgpu-num-vgpr"="24"'),
    ],
)
@pytest.mark.extended(after=1)
def test_the_fixes_are_the_variants_that_help(name, mcpu, attribute, needed, tmp_path):
    """Plain llc compiles every variant, and its assembly is timed as anybody's built code is."""
    text = with_attribute((EXAMPLES / f"{name}.ll").read_text(), *attribute)
    (tmp_path / "in.ll").write_text(text)
    launch = ("--workgroup-size=256", "--verify")
    answer = explain(tmp_path / "in.ll", name, *launch, "--effort=1")
    listed = {fix["change"]: fix for fix in answer["fixes"] if "our schedule" not in fix["change"]}

    variants = {"": (text, [])} | variants_of(text, remarks(text, mcpu)[name]["Occupancy"])
    (tmp_path / "built").mkdir()
    for number, (edited, flags) in enumerate(variants.values()):
        (tmp_path / "built" / f"{number:02}.s").write_text(run_llc(edited, mcpu, *flags).stdout)
    rows = sorted(submit(tmp_path / "built", *launch)["functions"], key=lambda row: row["module"])
    built = dict(zip(variants, (row["llvm"] for row in rows), strict=True))

    # A tighter launch bound is a fix only if it beats the looser one.
    rivals = {f'set "{SIZE}"="1,256"': f'set "{SIZE}"="1,512"'}
    helpful = {c for c in built if is_clearly_faster(built[c], built[rivals.get(c, "")])}
    assert needed in helpful
    assert helpful <= listed.keys() <= built.keys()
    for change, fix in listed.items():
        real = built[change]
        assert (fix["waves"], fix["figures"]["vgpr_spills"]) == (
            real["occupancy"],
            real["vgpr_spills"],
        )
        assert times(fix["figures"]) == pytest.approx(times(real), rel=0.01)
        assert times(real)[0] < times(built[""])[0]


def test_a_second_explain_comes_from_the_cache(tmp_path):
    question = (EXAMPLES / "saxpy.ll", "saxpy", "--verify", "--cache-dir", tmp_path)
    first, second, fresh = explain(*question), explain(*question), explain(*question, "--no-cache")
    cached = [answer["row"].pop("timing")["cached"] for answer in (first, second, fresh)]
    assert cached == [False, True, False]
    assert first == second == fresh


def test_a_cached_diagnosis_is_not_that_of_another_checkout():
    text = (EXAMPLES / "nbody.ll").read_text()
    for folder in ("/one", "/other"):
        moved = re.sub(r'directory: "[^"]*"', f'directory: "{folder}"', text)
        answer = json.loads(gcnsched("explain", "-", "nbody", "--json=-", stdin=moved).stdout)
        assert answer["peak"]["place"]["directory"] == folder


@pytest.mark.parametrize("form", ["ir", "assembly"])
@pytest.mark.parametrize(
    ("file", "function", "cause"),
    [
        (EXAMPLES / "nbody.ll", "nbody", "without a launch bound"),
        (CASES / "lds_and_waves.ll", "lds_16k_wg64", "LDS limits it"),
        (CASES / "lds_and_waves.ll", "waves_capped", "amdgpu-waves-per-eu"),
    ],
)
@pytest.mark.extended(after=2)
def test_the_pages_and_explain_name_one_cause_in_the_same_words(
    file, function, cause, form, tmp_path
):
    mcpu = EXPECTED.get(file.name, {"mcpu": "gfx906"})["mcpu"]
    if form == "assembly":
        (tmp_path / "k.s").write_text(run_llc(file.read_text(), mcpu).stdout)
        file = tmp_path / "k.s"
    options = ("--mcpu", mcpu, "--verify")
    gcnsched("submit", file, f"--function=^{function}$", *options, "--json", tmp_path / "r.json")
    (summary,) = summarise(read_report(tmp_path / "r.json").functions)
    sentence, cure = main_cause(summary)
    explained = explain(file, function, *options, "--effort=1")["causes"][0]
    assert cause in sentence
    assert explained.startswith(sentence.removesuffix("."))
    assert explained.endswith(cure)


@pytest.mark.parametrize(("name", "mcpu"), [("stencil", "gfx908"), ("attention", "gfx942")])
def test_the_peak_is_where_llc_finds_it(name, mcpu, tmp_path):
    mir = lower((EXAMPLES / f"{name}.ll").read_text(), mcpu)
    (tmp_path / "in.mir").write_text(mir)
    printed = run_llc(mir, mcpu, "-run-pass=amdgpu-print-rp").stderr
    at = [int(vgprs) for vgprs in re.findall(r"^ +\d+ +(\d+) +\S", printed, re.MULTILINE)]
    peak = explain(tmp_path / "in.mir", name, "--strategy", "none")["peak"]
    assert peak["vgpr"] == at[peak["position"] - 1] == max(at)
    assert sum(value["registers"] for value in peak["values"]) == max(at)
    assert peak["loop"]["depth"] == 1


def test_source_lines_are_shown():
    text = gcnsched("explain", "examples/nbody.ll", "nbody", cwd=ROOT).stdout
    source = [line.strip() for line in (EXAMPLES / "src" / "nbody.hip").read_text().split("\n")]
    load = "mine[i] = position[first + i];"
    loop = 1 + next(n for n, line in enumerate(source) if "other < count" in line)
    assert f"examples/src/nbody.hip:{source.index(load) + 1}: {load}" in text
    assert f"source lines {loop} to" in text
    assert "likely to spill about" in text


def test_a_loops_lines_are_all_of_one_file(tmp_path):
    (tmp_path / "h.h").write_text(
        "__attribute__((device)) inline float f(float x) { return x * x; }"
    )
    lines = [
        'extern "C" __attribute__((global)) void k(float *p, float *q, int n) {',
        "  for (int i = 0; i < n; i++)",
        "    p[i] = f(q[i] + 1) * q[2 * i] + q[3 * i];",
        "}",
    ]
    (tmp_path / "k.hip").write_text('#include "h.h"' + "\n" * 40 + "\n".join(lines))
    flags = "--compile-flags=-O3 -nogpuinc -nogpulib"
    text = gcnsched("explain", tmp_path / "k.hip", "k", "--mcpu=gfx1201", flags).stdout
    assert re.findall(r"in the loop at .* source lines (.*)", text) == ["42 to 43"]


def test_launch_time_lds_can_be_given():
    answer = explain(CASES / "lds_and_waves.ll", "dynamic", "--mcpu=gfx90a", "--dynamic-lds=16384")
    static_twin = EXPECTED["lds_and_waves.ll"]["functions"]["waves_unreachable"]
    (cause,) = answer["causes"]
    assert "16,384 given at launch" in cause
    assert f"allow {static_twin['occupancy']} waves" in cause


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gemm.ll", "sgemm"], "choose from sgemm<4, 8>; sgemm<8, 8>"),
        (["saxpy.ll", "saxby"], "did you mean saxpy?"),
        (["absent.ll", "f"], "absent.ll: No such file"),
        (["saxpy.ll", "saxpy", "--mcpu", "gfx9000"], "unknown GPU"),
    ],
)
def test_bad_questions(arguments, cause):
    (line,) = gcnsched("explain", *arguments, cwd=EXAMPLES, status=2).stderr.splitlines()
    assert cause in line


def test_it_asks_for_the_size_of_a_group_only_if_it_lacks_it(tmp_path):
    (tmp_path / "k.ll").write_text("""@s = addrspace(3) global [768 x float] poison
define amdgpu_kernel void @k() {
  store volatile float 1.0, ptr addrspace(3) @s
  ret void
}""")
    words = "explain", tmp_path / "k.ll", "k", "--mcpu=gfx90a"
    assert "Give the size with --workgroup-size" in gcnsched(*words).stdout
    assert "--workgroup-size" not in gcnsched(*words, "--workgroup-size=32").stdout


@pytest.mark.parametrize("form", ["ll", "s"])
def test_a_loose_launch_bound_is_not_taken_for_an_attribute_of_waves(form, tmp_path):
    ir = """@s = addrspace(3) global [512 x float] poison
define amdgpu_kernel void @k() "amdgpu-flat-work-group-size"="1,BOUND" {
  store volatile float 1.0, ptr addrspace(3) @s
  ret void
}"""
    loose, tight = (ir.replace("BOUND", each) for each in ("1024", "256"))
    assert [remarks(each, "gfx908")["k"]["Occupancy"] for each in (loose, tight)] == [8, 10]
    file = tmp_path / f"k.{form}"
    file.write_text(loose if form == "ll" else run_llc(loose, "gfx908").stdout)
    text = gcnsched("explain", file, "k", "--mcpu=gfx908", "--workgroup-size=256").stdout
    assert "A missing or loose launch bound limits it" in text
    assert "amdgpu-waves-per-eu" not in text


def test_another_size_of_group_is_advised_with_the_bound_that_it_needs(tmp_path):
    ir = """@s = addrspace(3) global [1024 x float] poison
define amdgpu_kernel void @k(ptr addrspace(1) %p) "amdgpu-flat-work-group-size"="1,1024" {
  %q = load volatile ptr addrspace(1), ptr addrspace(1) %p
  %x = load volatile float, ptr addrspace(1) %q
  store volatile float %x, ptr addrspace(3) @s
  ret void
}"""
    (tmp_path / "k.ll").write_text(ir)
    words = "explain", tmp_path / "k.ll", "k", "--mcpu=gfx908", "--workgroup-size=1024"
    advice = r"For 9 waves: use work-groups of (\d+); give it __launch_bounds__\(\1\)"
    text = gcnsched(*words).stdout
    assert "That may not be faster" in text
    size = re.search(advice, text)[1]
    assert remarks(ir, "gfx908")["k"]["Occupancy"] == 8
    assert remarks(ir.replace("1,1024", f"1,{size}"), "gfx908")["k"]["Occupancy"] >= 9


def test_the_hardware_is_not_blamed_alone_for_a_wave_that_sgprs_cost(tmp_path):
    (tmp_path / "k.ll").write_text("""define amdgpu_kernel void @k() {
  call void asm sideeffect "", "~{s79}"()
  ret void
}""")
    text = gcnsched("explain", tmp_path / "k.ll", "k", "--mcpu=gfx950", "--verify").stdout
    assert "The hardware runs only 7 waves" in text
    assert "Only the hardware" not in text
    assert "Cut its LDS" not in text


def test_odd_names_and_failures():
    module = tiny_module(r"a[b]\1B(", extra=ABORTS_LLVM)
    assert gcnsched("explain", "-", "a[b]\x1b(", stdin=module).stdout.startswith("a[b]\\x1b(\n")
    assert "Cannot select" in gcnsched("explain", "-", "aborts", stdin=module, status=1).stderr


def test_mir_without_ir():
    body = "  bb.0:\n    dead $sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0, csr_amdgpu\n"
    mir = f"---\nname: f\nbody: |\n{body}    S_ENDPGM 0\n...\n"
    assert "Only the hardware" in gcnsched("explain", "-", "f", "--mcpu=gfx90a", stdin=mir).stdout
