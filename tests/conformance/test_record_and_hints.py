"""What scheduling takes from the input MIR's verdicts, and what it leaves in the emitted MIR."""

import re

import pytest
from msgspec.structs import replace

from tests.support.core import SCHEDULERS, WITH_ORDERS, load
from tests.support.llc import lower, run_llc

KERNELS = """
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @copies(ptr addrspace(1) %p, ptr addrspace(1) %q) #0 {
  %far = getelementptr <16 x i32>, ptr addrspace(1) %p, i32 100
  %v = load volatile <16 x i32>, ptr addrspace(1) %p
  %w = load volatile <16 x i32>, ptr addrspace(1) %far
  store <16 x i32> %v, ptr addrspace(1) %q
  ret void
}
define amdgpu_kernel void @crowded() #1 {
  %a = call <32 x i32> asm sideeffect "", "=v"()
  %b = call <32 x i32> asm sideeffect "", "=v"()
  %c = call <32 x i32> asm sideeffect "", "=v"()
  call void asm sideeffect "", "v,v,v"(<32 x i32> %a, <32 x i32> %b, <32 x i32> %c)
  ret void
}
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }
attributes #1 = { "amdgpu-flat-work-group-size"="1,64" }
"""
HINTS = '"amdgpu-memory-bound"="true" "amdgpu-wave-limiter"="true" '


@pytest.fixture(scope="module")
def mir():
    return lower(KERNELS, "gfx906")


def field(text, key):
    return re.findall(rf"^  {key}: +(\w+)", text, re.MULTILINE)


def flipped(mir):
    def flip_attributes(line):
        bare = re.sub(r'"amdgpu-(memory-bound|wave-limiter)"="true" ', "", line[0])
        return bare if bare != line[0] else bare.replace("{ ", "{ " + HINTS)

    def flip_field(found):
        return found[1] + ("false" if found[2] == "true" else "true")

    mir = re.sub(r"attributes #.*", flip_attributes, mir)
    return re.sub(r"((?:memoryBound|waveLimiter): +)(\w+)", flip_field, mir)


def rows(text, **options):
    scheduler, documents = load(text, "gfx906", strategies=WITH_ORDERS, effort=1, **options)
    return [replace(row, timing=None) for d in documents for row in scheduler.evaluate(d).rows]


def emitted(text, strategy):
    """The rows, and the emitted MIR as llc reads and prints it."""
    scheduler, documents = load(text, "gfx906", strategies=(strategy,), effort=1)
    evaluations = [scheduler.evaluate(document) for document in documents]
    module = scheduler.assemble([evaluation.after(strategy) for evaluation in evaluations])
    reprinted = run_llc(module.text(), "gfx906", "-run-pass=none").stdout
    return [evaluation.rows[0] for evaluation in evaluations], reprinted


def test_flipping_the_hints_of_the_input_changes_no_row(mir):
    assert field(mir, "memoryBound") == field(mir, "waveLimiter") == ["true", "false"]
    assert rows(flipped(mir)) == rows(mir)


def test_hints_that_are_kept_decide_how_far_occupancy_may_fall(mir):
    def verdicts(text):
        kept = [row for row in rows(text, keep_hints=True) if row.strategy == "none"]
        return [(r.hints.memory_bound, r.hints.wave_limiter, r.occupancy.min_allowed) for r in kept]

    assert verdicts(mir) == [(True, True, 4), (False, False, 10)]
    assert verdicts(flipped(mir)) == [(False, False, 10), (True, True, 4)]


def test_our_hints_replace_wrong_ones_in_the_emitted_mir(mir):
    _, text = emitted(flipped(mir), "max-occupancy")
    assert field(text, "memoryBound") == field(text, "waveLimiter") == ["true", "false"]
    for name, is_bound in (("copies", True), ("crowded", False)):
        group = re.search(rf"@{name}\(.* (#\d+) ", text)[1]
        attributes = re.search(rf"attributes {group} = .*", text)[0]
        assert [hint in attributes for hint in HINTS.split()] == [is_bound] * 2


@pytest.mark.parametrize("strategy", SCHEDULERS)
def test_the_record_ends_up_in_the_emitted_mir(mir, strategy):
    (copies, crowded), text = emitted(mir, strategy)
    assert field(text, "occupancy") == [str(row.occupancy.record) for row in (copies, crowded)]
    # 96 registers must be live at once, and 256 hold that many twice.
    occupancy = crowded.occupancy
    assert (occupancy.initial, occupancy.achieved) == (10, 2)
    if strategy == "iterative-minreg":  # it aims at no occupancy
        assert (occupancy.record, occupancy.history) == (10, ())
    else:
        assert occupancy.record == occupancy.history[-1].waves == 2
        assert occupancy.history[-1].reason
