"""Kernels with markers get the interleaving that they ask for, as they do from llc itself.

In the patterns, M is an MFMA, r and w an LDS read and write, L and S a global load and store,
x a multiplication, p a permute, | a barrier and # a group's marker.
"""

import re
from typing import NamedTuple

import pytest

from scheduler_core.mir.module import split_module
from tests.support.cli import submit
from tests.support.core import SCHEDULERS
from tests.support.llc import RESUME, lower, run_llc
from tests.support.marked_kernels import (
    ALU,
    DS_READ,
    MFMA,
    VALU,
    VMEM_READ,
    VMEM_WRITE,
    barrier,
    dot,
    gemm_loop,
    groups,
    iglp,
    module,
    spell,
    squares,
)

MCPU = "gfx942"


class Case(NamedTuple):
    lines: list[str]
    asked: str
    in_assembly: str = ""  # the letters that llc's later passes keep in that order, if not all


ROUND = groups((VMEM_READ, 1), (VALU, 1), (VMEM_WRITE, 1))
PREFETCH = groups((DS_READ, 2), *[(MFMA, 1), (DS_READ, 1)] * 4, (MFMA, 2))
BURSTS = groups((VMEM_READ, 3), (VMEM_WRITE, 1), (VMEM_READ, 3), (VMEM_WRITE, 5))
AS_IN_LLC = {
    "one_by_one": Case(squares(range(6)) + ROUND * 6, "LxS" * 6),
    "bursts": Case(squares(range(6)) + BURSTS, "LLLSLLLSSSSS"),
    "prefetch": Case(dot(6) + PREFETCH, "rr" + "Mr" * 4 + "MM"),
    # No MFMA can go ahead of its read, so the first group stays empty.
    "shifted": Case(dot(6) + groups((MFMA, 1), (DS_READ, 1)) * 6, "rM" * 6),
    "small_gemm": Case(iglp(0) + dot(8), "rrM" * 4 + "MMMM"),
    "single_wave": Case(iglp(1) + dot(10), "rrrr" + "Mr" * 6 + "MMMM"),
    # Resumed from MIR, llc no longer knows how many LDS writes IGLP_OPT 1 was to place.
    "refill": Case(gemm_loop(iglp(1), permute=False), "rrrrM" + "rM" * 8 + "wLM" * 2 + "M", "rM"),
    "permuted_refill": Case(
        gemm_loop(iglp(1), permute=True), "rrrrM" + "rM" * 8 + "ppppwLMMppppwLM", "rM"
    ),
}
OTHERS = {
    "two_ids": dot(4)
    + squares(range(1, 5))
    + groups((DS_READ, 1), (MFMA, 1)) * 4
    + groups((VMEM_READ, 1), (MFMA, 1), sync_id=7) * 4,
    "impossible": dot(6) + groups((MFMA, 6), (DS_READ, 6)),
    "loads_may_cross": squares(range(3)) + barrier(VMEM_READ) + squares(range(3, 6)),
    "alu_may_cross": squares(range(3)) + barrier(ALU) + squares(range(3, 6)),
    "unmodelled": iglp(2) + squares(range(4)) + barrier(0) + squares(range(4, 8)),
}
IR = module(MCPU, **{name: case.lines for name, case in AS_IN_LLC.items()}, **OTHERS)


def documents(mir):
    return {document.name: document.text for document in split_module(mir).documents}


def functions(assembly):
    _, *parts = re.split(r"; -- Begin function (\w+)", assembly)
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The rows by strategy and kernel, and the emitted MIR by strategy."""
    folder = tmp_path_factory.mktemp("markers")
    (folder / "marked.ll").write_text(IR)
    options = ("--strategy", ",".join([*SCHEDULERS, "none"]), "--shard-cost", 10**9)
    report = submit(folder / "marked.ll", *options, "--llc", "llc-22", "--emit-mir", folder)
    rows = {(row["strategy"], row["name"]): row for row in report["functions"]}
    assert all(row["status"] == "ok" for row in rows.values())
    files = {strategy: row["mir"]["after"] for (strategy, _), row in rows.items()}
    return rows, {strategy: (folder / file).read_text() for strategy, file in files.items()}


def test_llc_reads_the_markers_as_these_tests_do():
    given = documents(lower(IR, MCPU))
    scheduled = documents(run_llc(IR, MCPU, "-stop-before=amdgpu-pre-ra-optimizations").stdout)
    compiled = functions(run_llc(IR, MCPU).stdout)
    for name, case in AS_IN_LLC.items():
        assert spell(given[name], case.asked) != case.asked, name
        assert spell(scheduled[name], case.asked) == case.asked, name
        assert spell(compiled[name], case.asked) == case.asked, name


@pytest.mark.parametrize("strategy", SCHEDULERS)
def test_every_strategy_gives_what_is_asked(run, strategy):
    mir = run[1][strategy]
    scheduled = documents(mir)
    compiled = functions(run_llc(mir, MCPU, *RESUME, "-verify-machineinstrs").stdout)
    for name, case in AS_IN_LLC.items():
        assert spell(scheduled[name], case.asked) == case.asked, name
        kept = case.in_assembly or case.asked
        assert spell(compiled[name], kept) == re.sub(f"[^{kept}]", "", case.asked), name
    for code in (scheduled, compiled):
        assert spell(code["two_ids"], "rM") == "rM" * 4
        assert spell(code["two_ids"], "LM") == "LM" * 4
        assert spell(code["impossible"], "rM").count("M") == 6
        assert spell(code["loads_may_cross"], "xS|").index("|") == 6
        assert spell(code["alu_may_cross"], "LS|").index("|") == 6


@pytest.mark.parametrize("strategy", SCHEDULERS)
def test_each_marker_closes_its_group(run, strategy):
    assert spell(documents(run[1][strategy])["bursts"], "LS#") == "LLL#S#LLL#SSSSS#"


def test_what_the_mask_allows_does_cross(run):
    assert spell(documents(run[1]["max-occupancy"])["loads_may_cross"], "L|") == "LLLLLL|"


@pytest.mark.parametrize("strategy", SCHEDULERS)
def test_only_an_unmodelled_variant_keeps_its_order_and_is_counted(run, strategy):
    rows, mir = run
    counted = {name for (_, name), row in rows.items() if row["regions"]["unmodelled_iglp"]}
    assert counted == {"unmodelled"}
    assert rows[strategy, "unmodelled"]["regions"]["unmodelled_iglp"] == 1

    def above_barrier(text):
        body = documents(text)["unmodelled"].partition("IGLP_OPT")[2]
        return body.partition("SCHED_BARRIER")[0].replace("killed ", "")

    assert above_barrier(mir[strategy]) == above_barrier(mir["none"])


def test_none_keeps_the_input_order(run):
    given, kept = documents(lower(IR, MCPU)), documents(run[1]["none"])
    for name, text in given.items():
        assert spell(kept[name], "MrwLSxp|#") == spell(text, "MrwLSxp|#"), name
