"""`--objective occupancy` on the examples, judged by llc."""

from pathlib import Path

import pytest

from scheduler_core.analysis.pressure import vgprs
from scheduler_core.ir.attribute_edits import with_attributes
from scheduler_core.model.allocation.first_fit import Allocator
from tests.support.cli import rows_by_name, stable_rows, submit
from tests.support.core import load
from tests.support.llc import remarks

EXAMPLES = Path(__file__).parents[2] / "examples"
HEAVY = [EXAMPLES / f"{name}.ll" for name in ("attention", "gemm", "nbody", "saxpy", "stencil")]
RESUME = ("-x=mir", "-start-before=machine-scheduler", "-enable-misched=0", "-verify-machineinstrs")
BY_WAVES = ("--strategy", "best", "--objective", "occupancy")
WAVES, SPILLS = "Occupancy", "VGPRs Spill"


@pytest.fixture(scope="module")
def verified(tmp_path_factory):
    folder = tmp_path_factory.mktemp("best")
    options = (*BY_WAVES, "--verify", "--emit-mir", folder, "--emit-asm", folder)
    return rows_by_name(submit(*HEAVY, *options, "--no-cache")), folder


def score(figures):
    return -figures["vgpr_spills"], figures["occupancy"]


def test_final_is_what_llc_makes_of_the_emitted_schedule(verified):
    rows, folder = verified
    for name, row in rows.items():
        said = remarks((folder / row["mir"]["after"]).read_text(), row["mcpu"], *RESUME)[name]
        assert (-said[SPILLS], said[WAVES]) == score(row["final"])
        assert said["VGPRs"] == row["final"]["vgpr"]
        assert f"{name}:" in (folder / row["asm"]).read_text()


def test_it_wins_somewhere_loses_nowhere_and_says_which(verified):
    rows, _ = verified
    for row in rows.values():
        assert score(row["final"]) >= score(row["control"])
        wins = score(row["final"]) > max(score(row["llvm"]), score(row["control"]))
        assert (row["verdict"]["outcome"] == "improved") == wins
        assert row["verdict"]["bound"] <= row["after"]["vgpr"] + row["after"]["agpr"]
        speed = row["verdict"]["speed"]
        assert (row["advice"]["use"] != "llvm") == (speed == "faster" or (wins and speed == "same"))
    assert {"improved", "at-ceiling"} <= {row["verdict"]["outcome"] for row in rows.values()}


def test_an_advised_flag_or_attribute_gives_the_same_gain(verified):
    advised = [row for row in verified[0].values() if row["advice"]["use"] == "flag"]
    assert advised
    for row in advised:
        text, advice = (EXAMPLES / row["module"]).read_text(), row["advice"]
        if advice["attribute"]:
            name, value = advice["attribute"].replace('"', "").split("=")
            text = with_attributes(text, {row["name"]: {name: value}})
        said = remarks(text, row["mcpu"], *filter(None, [advice["flag"]]))[row["name"]]
        assert (-said[SPILLS], said[WAVES]) >= score(row["final"])


def test_results_repeat_exactly_and_latency_trades_waves_for_cycles():
    options = (EXAMPLES / "gemm.ll", *BY_WAVES, "--no-cache")
    first, again = submit(*options), submit(*options, "--jobs", 1)
    assert stable_rows(first) == stable_rows(again)
    dense, fast = (
        [row["after"] for row in report["functions"]]
        for report in (first, submit(*options, "--objective", "latency"))
    )
    for figure in ("weighted_cycles", "waves"):
        assert sum(after[figure] for after in fast) < sum(after[figure] for after in dense)


@pytest.mark.parametrize("name", ["attention", "gemm", "stencil"])
def test_the_forecast_of_allocation_is_within_two_registers_of_llc(verified, name):
    rows, folder = verified
    row = next(row for row in rows.values() if row["module"] == f"{name}.ll")
    scheduler, documents = load((folder / row["mir"]["after"]).read_text(), row["mcpu"])
    analysis = scheduler.analyse(next(each for each in documents if each.name == row["name"]))
    profile, waves = analysis.profile, row["occupancy"]["record"]
    predicted = vgprs(Allocator(analysis).forecast(profile.order, profile.at, profile.peak, waves))
    assert abs(predicted - row["final"]["vgpr"]) <= 2
