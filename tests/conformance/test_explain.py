"""`explain` on inputs whose cause is known, with its figures held against llc's."""

import json
import re
from pathlib import Path

import pytest

from tests.support.cli import gcnsched
from tests.support.llc import CASES, lower, remarks, run_llc
from tests.support.tiny import ABORTS_LLVM, tiny_module

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
EXPECTED = json.loads((CASES / "expected.json").read_text())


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


def test_every_fix_does_what_it_says():
    text = (EXAMPLES / "nbody.ll").read_text()
    answer = explain(EXAMPLES / "nbody.ll", "nbody", "--verify")
    assert 0 < len(answer["fixes"]) < answer["fixes_tried"]
    assert "amdgpu-flat-work-group-size" in answer["fixes"][0]["change"]
    spills = remarks(text, "gfx906")["nbody"]["VGPRs Spill"]
    for fix in answer["fixes"]:
        if "our schedule" in fix["change"]:
            continue
        flags, changed = re.findall(r"-mllvm (\S+)", fix["change"]), text
        for name, value in re.findall(r'set "(.*)"="(.*)"', fix["change"]):
            changed = re.sub(f'"{name}"="[^"]*"', "", text)
            changed = changed.replace('"target-cpu"', f'"{name}"="{value}" "target-cpu"')
        theirs = remarks(changed, "gfx906", *flags)["nbody"]
        assert fix["waves"] == theirs["Occupancy"]
        assert fix["figures"]["vgpr_spills"] == theirs["VGPRs Spill"] < spills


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


def test_odd_names_and_failures():
    module = tiny_module(r"a[b]\1B(", extra=ABORTS_LLVM)
    assert gcnsched("explain", "-", "a[b]\x1b(", stdin=module).stdout.startswith("a[b]\\x1b(\n")
    assert "Cannot select" in gcnsched("explain", "-", "aborts", stdin=module, status=1).stderr


def test_mir_without_ir():
    body = "  bb.0:\n    dead $sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0, csr_amdgpu\n"
    mir = f"---\nname: f\nbody: |\n{body}    S_ENDPGM 0\n...\n"
    assert "Only the hardware" in gcnsched("explain", "-", "f", "--mcpu=gfx90a", stdin=mir).stdout
