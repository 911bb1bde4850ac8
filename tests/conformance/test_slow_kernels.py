"""Changes that public reports have measured as slower, each judged in both directions."""

import json
from collections import Counter

import pytest

from scheduler_core.target.module_target import Launch
from tests.support.cli import gcnsched
from tests.support.llc import CASES, tool
from tests.support.replay import run
from tests.support.timing import executed_hip

FOLDER = CASES / "slow"
FLAGS = "-nogpuinc -nogpulib"


def options(name, mcpu, flags):
    return FOLDER / f"{name}.hip", "--mcpu", mcpu, f"--compile-flags={FLAGS} {flags}", "--verify"


def results(folder, name, mcpu, *both_flags):
    paths = [folder / "old.json", folder / "new.json"]
    for path, flags in zip(paths, both_flags, strict=True):
        gcnsched("submit", *options(name, mcpu, flags), "--strategy=none", "--json", path)
    return paths


def judge(old, new, *options, status):
    return json.loads(gcnsched("compare", old, new, *options, "--json=-", status=status).stdout)


@pytest.mark.parametrize(
    ("name", "mcpu", "fast", "slow", "kind", "count"),
    [
        ("wide_loads", "gfx1151", "-DV=8", "-DV=1", "narrow-access", 3),
        ("wide_loads", "gfx1151", "-DV=8 -DCOLS=14336", "-DV=1 -DCOLS=14336", "narrow-access", 3),
        ("cas_loop", "gfx1100", "", "-fatomic-fine-grained-memory", "cas-loop", 4),
        ("fence", "gfx942", "", "-DFENCE", "wide-fence", 2),
        ("bank_conflict", "gfx950", "-DPAD=8", "-DPAD=0", "bank-conflict", 32),
        ("dispatch_packet", "gfx942", "", "-DPACKET", "dispatch-packet", 1),
        ("agpr_copies", "gfx950", "", "-DPIN", "agpr-copies", 320),
        ("loop_spills", "gfx950", "", "-DEXTRA=20 -DHOT", "scratch-access", 31),
    ],
)
@pytest.mark.extended(after=2)
def test_the_slow_version_is_hurt_by_name(name, mcpu, fast, slow, kind, count, tmp_path):
    old, new = results(tmp_path, name, mcpu, fast, slow)
    (hurt,) = judge(old, new, status=1)["hurt"]
    assert kind in hurt["decisive"]
    assert hurt["metrics"][kind] == [0, count]
    assert {each["kind"] for each in hurt["findings"]} == {kind}
    assert hurt["findings"][0]["cure"] in gcnsched("compare", old, new, status=1).stdout
    assert hurt["work"] == 1
    assert len(judge(new, old, status=0)["helped"]) == 1


def test_a_slower_loop_with_another_count_is_hurt_and_the_loop_is_described(tmp_path):
    old, new = results(tmp_path, "trips", "gfx906", "-DTRIPS=100", "-DTRIPS=101 -DSLOW")
    assert "trips of the hot loop: 100 → 101" in gcnsched("compare", old, new, status=1).stdout
    assert len(judge(new, old, status=0)["helped"]) == 1
    seconds = judge(old, new, status=1)["hurt"][0]["metrics"]["launch_seconds"][1]
    waivers = tmp_path / "waivers.toml"
    for budget, status in ((2 * seconds, 0), (seconds / 2, 1)):
        waivers.write_text(
            f'[[waivers]]\nfunction="iterate"\nreason="r"\nmax_launch_seconds={budget}'
        )
        judge(old, new, "--waivers", waivers, status=status)


def test_explain_leads_with_the_finding_and_finds_its_line_without_debug_flags():
    source, *rest = options("bank_conflict", "gfx950", "-DPAD=0")
    said = gcnsched("explain", source, "scores", *rest).stdout.split("\n\n")[1]
    line = 1 + next(n for n, text in enumerate(source.read_text().split("\n")) if "mfma" in text)
    assert said.startswith("Findings\n  Bank conflicts in 32 accesses to LDS, the worst 8-way")
    assert f"bank_conflict.hip:{line}, loop .LBB" in said


@pytest.mark.parametrize(("group", "stride"), [(16, 16), (32, 32), (64, 8), (64, 32)])
def test_the_worst_conflict_is_that_of_the_fullest_bank(group, stride):
    source = f"""KERNEL(64) k(float *out, int n) {{
      __attribute__((shared)) float words[2048];
      auto lds = (volatile __attribute__((address_space(3))) float *)words;
      float sum = 0;
      _Pragma("nounroll") for (int i = 0; i < n; i++) {{
        sum += lds[tid() * 8];
        if (i % 32 == 0) sum += lds[tid() * {stride}];
      }}
      out[gid() * 64 + tid()] = sum;
    }}"""
    launch = Launch(0, (group, 1, 1), (4096, 1, 1))
    (finding,) = executed_hip(source, "gfx908", launch).figures().findings
    # LDS has 32 banks, and serves 32 lanes at a time.
    banks = Counter(lane * stride % 32 for lane in range(min(group, 32)))
    assert finding.summary.endswith(f"the worst {max(banks.values())}-way")


def test_a_stride_that_grows_costs_as_much_as_one_that_shrinks():
    source = """KERNEL(64) k(float *out) {
      __attribute__((shared)) float words[2048];
      auto lds = (volatile __attribute__((address_space(3))) float *)words;
      float sum = 0;
      _Pragma("nounroll") for (int i = 0; i < 20; i++) sum += lds[tid() << (AT < 5 ? AT : 5)];
      out[gid() * 64 + tid()] = sum;
    }"""
    launch = Launch(0, (64, 1, 1), (4096, 1, 1))
    rising, falling = (
        executed_hip(source.replace("AT", at), "gfx90a", launch).figures() for at in ("i", "19 - i")
    )
    assert rising.launch.seconds == pytest.approx(falling.launch.seconds, rel=0.05)
    assert rising.findings[0].summary.endswith("the worst 32-way")


def test_a_cached_finding_follows_its_line_when_the_source_grows(tmp_path):
    source, lines = tmp_path / "k.hip", []
    for top in ("", "\n\n\n"):
        source.write_text(top + (FOLDER / "fence.hip").read_text())
        flags = f"--compile-flags={FLAGS} -DFENCE -gline-tables-only -I{FOLDER}"
        done = gcnsched("submit", source, "--mcpu=gfx942", flags, "--verify", "--json=-")
        lines.append(json.loads(done.stdout)["functions"][0]["llvm"]["findings"][0]["line"])
    assert lines[1] == lines[0] + 3


def code_object(folder, label, flags):
    path = folder / label / "k.hsaco"
    path.parent.mkdir()
    device = ["-xhip", "--offload-arch=gfx90a", "--offload-device-only", "-O3", *FLAGS.split()]
    run(tool("clang-22"), *device, *flags, "-c", FOLDER / "small_spill.hip", "-o", path)
    return path


@pytest.mark.parametrize("verify", [["--verify"], []], ids=["verified", "read again"])
def test_a_few_spills_that_buy_speed_are_traded_in_code_objects(verify, tmp_path):
    objects = [code_object(tmp_path, "old", []), code_object(tmp_path, "new", ["-DWIDE"])]
    old, new = (each.with_suffix(".json") for each in objects)
    for each in objects:
        gcnsched("submit", each, *verify, "--json", each.with_suffix(".json"))
    (traded,) = judge(old, new, status=0)["traded"]
    assert traded["metrics"]["vgpr_spills"][1] > 8
    assert len(judge(new, old, status=1)["hurt"]) == 1
    objects[0].write_bytes(objects[1].read_bytes())  # the build has moved on
    again = judge(old, new, status=0 if verify else 1)
    assert any("cannot be read again" in each for each in again["warnings"]) == (not verify)


def test_a_gate_on_compile_time_names_the_slow_passes(tmp_path):
    old, new = results(tmp_path, "slow_compile", "gfx90a", "-DBLOCKS=100", "-DBLOCKS=1500")
    (hurt,) = [
        e for e in judge(old, new, "--fail-on=compile-time", status=1)["hurt"] if e["passes"]
    ]
    assert "compile_seconds" in hurt["decisive"]
    assert "AMDGPU DAG->DAG Pattern Instruction Selection" in hurt["passes"]
    assert (
        sum(after for _, after in hurt["passes"].values()) < hurt["metrics"]["compile_seconds"][1]
    )
    assert "slow passes: " in gcnsched("compare", old, new, status=1).stdout
    assert "backward" not in [
        e["name"] for e in judge(new, old, "--fail-on=compile-time", status=None)["hurt"]
    ]
