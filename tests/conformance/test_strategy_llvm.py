"""`--strategy llvm`: the compiler's own code, for the price of one compile."""

import json

import pytest

from tests.support.cli import gcnsched, submit
from tests.support.examples import FOLDER, example_ir, example_mir
from tests.support.llc import remarks
from tests.support.processes import wrapped_llc

ONLY_LLVM = ("--strategy=llvm", "--verify", "--no-cache")
INPUTS = [FOLDER / "stencil.ll", FOLDER / "nbody.ll"]
LIMITS = ("range", "initial", "hardware_range", "lds_bytes", "can_launch")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The paths of result files for the same kernels, by their strategies."""
    folder = tmp_path_factory.mktemp("llvm")
    for strategies in ("llvm", "none", "llvm,none"):
        options = ("--strategy", strategies, "--verify", "--json", folder / strategies)
        gcnsched("submit", *INPUTS, *options)
    return {path.name: path for path in folder.iterdir()}


def rows_in(path, strategy):
    rows = json.loads(path.read_text())["functions"]
    return {row["name"]: row for row in rows if row["strategy"] == strategy}


def compared(*arguments, status=0):
    return json.loads(gcnsched("compare", *arguments, "--json=-", status=status).stdout)


@pytest.mark.parametrize("name", ["stencil", "nbody"])
def test_its_figures_are_what_llc_reports(results, name):
    said, row = remarks(*example_ir(name))[name], rows_in(results["llvm"], "llvm")[name]
    figures = [row["llvm"][key] for key in ("vgpr", "occupancy", "vgpr_spills")]
    assert figures == [said["VGPRs"], said["Occupancy"], said["VGPRs Spill"]]
    assert row["occupancy"]["achieved"] == said["Occupancy"]
    assert [row[key] for key in ("final", "control", "after", "shipped")] == [None] * 4


def test_it_knows_the_compilers_code_as_well_as_another_strategy_does(results):
    alone, others = rows_in(results["llvm"], "llvm"), rows_in(results["none"], "none")
    for name, row in alone.items():
        other = others[name]
        assert row["llvm"]["launch"]["seconds"] > 0
        assert (row["llvm"], row["budget"]) == (other["llvm"], other["budget"])
        assert row["listings"]["llvm"]["digest"] == other["listings"]["llvm"]["digest"]
        assert [row["occupancy"][k] for k in LIMITS] == [other["occupancy"][k] for k in LIMITS]


@pytest.mark.parametrize("strategy", ["llvm", "none"])
def test_strategies_in_one_run_leave_each_other_alone(results, strategy):
    alone, beside = (rows_in(results[each], strategy) for each in (strategy, "llvm,none"))
    varying = dict.fromkeys(("timing", "identity", "listings"))
    assert len(alone) == len(INPUTS)
    assert [row | varying for row in beside.values()] == [row | varying for row in alone.values()]


@pytest.mark.parametrize("kind", ["ll", "mir"])
def test_llc_compiles_the_kernel_once(tmp_path, kind):
    text, mcpu = example_ir("stencil") if kind == "ll" else example_mir("stencil")
    (source := tmp_path / f"stencil.{kind}").write_text(text)
    log = tmp_path / "log"
    llc = wrapped_llc(tmp_path, f'echo "$@" >> {log}')
    (row,) = submit(source, *ONLY_LLVM, "--llc", llc, "--mcpu", mcpu)["functions"]
    assert row["llvm"]["vgpr"] == remarks(*example_ir("stencil"))["stencil"]["VGPRs"]
    (command,) = (line for line in log.read_text().splitlines() if f"-mcpu={mcpu}" in line)
    assert "-gcnsched-forks" not in command


@pytest.mark.parametrize(
    ("old", "new"), [("llvm", "llvm"), ("none", "llvm"), ("llvm", "none"), ("llvm,none",) * 2]
)
def test_the_same_code_compares_as_unchanged(results, old, new):
    found = compared(results[old], results[new])
    assert (found["basis"], found["compared"]) == ("llvm", len(INPUTS))
    assert found["hurt"] == found["helped"] == found["added"] == []


def test_a_chosen_strategy_has_its_order_held_against_the_compilers_code(results):
    found = compared(results["llvm"], results["none"], "--strategy=llvm,none", status=None)
    (total,) = (each for each in found["totals"] if each["metric"] == "vgpr")
    rows = rows_in(results["none"], "none").values()
    expected = [sum(row[figures]["vgpr"] for row in rows) for figures in ("llvm", "final")]
    assert total["all"] == expected
    assert expected[0] != expected[1]


@pytest.mark.parametrize("old", ["llvm", "none"])
def test_the_gate_finds_new_spills(results, tmp_path, old):
    text, _ = example_ir("stencil")
    cramped = text.replace('"target-cpu"', '"amdgpu-num-vgpr"="24" "target-cpu"')
    (source := tmp_path / "stencil.ll").write_text(cramped)
    gcnsched("submit", source, *ONLY_LLVM, "--json", tmp_path / "new")
    (hurt,) = compared(results[old], tmp_path / "new", status=1)["hurt"]
    assert hurt["metrics"]["vgpr_spills"][1] == remarks(cramped, "gfx908")["stencil"]["VGPRs Spill"]


def test_a_schedule_that_another_strategy_writes_is_what_ships(tmp_path):
    source, file = FOLDER / "attention.ll", tmp_path / "schedules"
    written = submit(source, "--strategy=best,llvm", "--effort=2", "--emit-schedules", file)
    best, beside = written["functions"]
    assert (beside["schedule"], beside["shipped"]) == ("written", best["final"])


def test_the_table_and_the_page_claim_no_schedule_of_ours(tmp_path):
    page = tmp_path / "page.html"
    table = gcnsched("submit", INPUTS[0], *ONLY_LLVM, "--html", page).stdout
    assert "the compiler's own code" in table
    assert "ours" not in table
    assert "from LLVM's schedule to ours" not in page.read_text().partition("</header>")[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "needs --verify"), (["--verify", "--emit-asm=out"], "no order of ours")],
)
def test_what_it_cannot_give_is_refused(tmp_path, options, message):
    done = gcnsched("submit", INPUTS[0], "--strategy=llvm", *options, status=2, cwd=tmp_path)
    assert message in done.stderr
