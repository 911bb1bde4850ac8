"""Trip counts, against LLVM's scalar evolution and through llc's lowering."""

import re
from itertools import product

import pytest

from scheduler_core.ir.analysis.trip_counts import trip_counts
from scheduler_core.ir.module import IrModule
from tests.support.llc import tool
from tests.support.replay import run
from tests.support.timing import executed_ir

LOOP = """
define amdgpu_kernel void @{name}(ptr addrspace(1) %p, i32 %n) {{
entry:
  br label %loop
loop:
  %i = phi i32 [ {first}, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr addrspace(1) %p
  %next = add nsw i32 %i, {step}
  %again = icmp {test} i32 {tested}, {limit}
  br i1 %again, label %loop, label %end
end:
  ret void
}}
"""
RANGES = [
    (0, 1, "ne", 100),
    (3, 7, "slt", 100),
    (0, 4, "sle", 64),
    (96, -8, "sgt", 0),
    (50, -3, "sge", -10),
    (0, 32, "ult", 33),
]


def loop(name, first, step, test, limit, tested="%next"):
    return LOOP.format(name=name, first=first, step=step, test=test, limit=limit, tested=tested)


def test_counts_are_those_of_scalar_evolution():
    shapes = list(product(RANGES, ("%i", "%next")))
    text = "".join(loop(f"k{at}", *each, tested) for at, (each, tested) in enumerate(shapes))
    said = run(tool("opt-22"), "-passes=print<scalar-evolution>", "-disable-output", stdin=text)
    backedges = re.findall(r"%loop: backedge-taken count is i32 (\d+)", said.stderr)
    module = IrModule(text)
    ours = [
        trip_counts(module.function(f"k{at}").body(), {"loop"})["loop"] for at in range(len(shapes))
    ]
    assert ours == [int(count) + 1 for count in backedges]


@pytest.mark.parametrize(("limit", "trips"), [(100, 100), (1000, 1000), ("%n", 4096)])
def test_they_reach_the_time_of_the_assembly(limit, trips):
    def timed(limit):
        return executed_ir(loop("k", 0, 1, "ne", limit), "gfx90a").usages().time(1)

    assert timed(limit).trips == (trips,)
    assert timed(limit).cached / timed(50).cached == pytest.approx(trips / 50, rel=0.1)
