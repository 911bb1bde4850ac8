"""The guard, against an llc that loses one thing whenever it resumes MIR."""

import pytest

from scheduler_core.final_code.outline import outline_differences, outline_of
from tests.support.llc import CASES, run_llc
from tests.support.processes import wrapped_llc
from tests.worker.stages.test_verify import verify
from worker.llvm.synchronisation import Block, first_difference

MODULE = """
target triple = "TRIPLE"
@table = addrspace(1) global [2 x i32] [i32 41, i32 42], section "tables"
@lds = internal addrspace(3) global [64 x i32] poison
define amdgpu_kernel void @k(ptr addrspace(1) %data, ptr addrspace(1) %flag) #0 {
  %x = load i32, ptr addrspace(1) @table
  store volatile i32 %x, ptr addrspace(3) @lds
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  store i32 %x, ptr addrspace(1) %data
  fence syncscope("agent") release
  store atomic i32 1, ptr addrspace(1) %flag syncscope("agent") monotonic, align 4
  call void asm sideeffect "", "CLOBBERS"()
  ret void
}
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }
"""
HSA = MODULE.replace("TRIPLE", "amdgcn-amd-amdhsa").replace("CLOBBERS", "")
# How the text that llc resumes is spoilt, and what the warning must then name.
LOSSES = {
    "write-back": ("s/FENCE 5, 3/FENCE 5, 2/", "BUFFER_WBL2"),
    "only-a-wait": ("s/FENCE 5, 2/FENCE 5, 0/", "S_WAITCNT_soft"),
    "swapped-scopes": ("s/FENCE 5, 2/FENCE 5, 3/;t;s/FENCE 5, 3/FENCE 5, 2/", "BUFFER_WBL2"),
    "barrier": ("/^ *S_BARRIER/d", "S_BARRIER"),
    "atomic-scope": ('s/store syncscope("agent") mon/store mon/', "monotonic"),
    "lds": ("s/ldsSize: .*/ldsSize: 4/", "group_segment_fixed_size is 4, not 256"),
    "mode": ("s/ieee: .*/ieee: false/", "ieee_mode is 0, not 1"),
    "data": ("s/i32 42/i32 43/", "data of table"),
    "section": ('s/, section "tables"//', "section tables"),
    "linkage": ("s/@table = /@table = weak /", ".globl table is missing"),
    "metadata": ("s/1,256/1,512/", "max_flat_workgroup_size is 512, not 256"),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_loss_withholds_the_assembly_and_is_named(loss, tmp_path):
    edit, named = LOSSES[loss]
    spoil = f"""case "$*" in *-x=mir*) sed '{edit}' | llc-22 "$@"; exit; esac"""
    result = verify(HSA, "gfx942", llc=wrapped_llc(tmp_path, spoil))
    (row,) = result.rows
    (note,) = row.notes
    assert note.startswith("warning: do not run code made from this MIR: ")
    assert named in note
    assert (row.asm, result.files) == (None, {})
    assert row.final.occupancy


@pytest.mark.parametrize("mcpu", ["gfx700", "gfx942", "gfx1030", "gfx1201", "gfx1250"])
def test_nothing_is_withheld_when_nothing_is_lost(mcpu):
    tagged = HSA.replace('"workgroup") release', '"workgroup") seq_cst, !mmra !0')
    for text in (HSA, tagged + '!0 = !{!"amdgpu-synchronize-as", !"local"}\n'):
        (row,) = verify(text, mcpu).rows
        assert row.asm
        # Without its tag the fence orders more, so the code is safe, and yet not the same.
        assert all(text != HSA and "not proved equal" in note for note in row.notes)


@pytest.mark.parametrize("triple", ["amd-amdhsa", "-amdpal", "mesa-mesa3d", "-"])
@pytest.mark.parametrize("mcpu", ["gfx906", "gfx90a", "gfx1201"])
def test_registers_and_spills_are_no_part_of_an_outline(triple, mcpu):
    """The second version takes every register that it may, and spills a value across that."""
    text = MODULE.replace("TRIPLE", f"amdgcn-{triple}").replace(
        "  ret void", "  store volatile i32 %y, ptr addrspace(3) @lds\n  ret void"
    )
    text = text.replace(
        "  call void asm", "  %y = load volatile i32, ptr addrspace(3) @lds\n  call void asm"
    )
    registers = [f"v{n}" for n in range(256)] + [f"a{n}" for n in range(256)] * (mcpu == "gfx90a")
    few, many = (
        run_llc(text.replace("CLOBBERS", clobbers), mcpu).stdout
        for clobbers in ("", ",".join(f"~{{{name}}}" for name in [*registers, "s90", "vcc"]))
    )
    assert "Folded Spill" in many
    assert list(outline_differences(outline_of(few, mcpu), outline_of(many, mcpu))) == []


@pytest.mark.parametrize("triple", ["-amdpal", "mesa-mesa3d", "-"])
def test_the_registers_of_other_drivers_are_compared(triple):
    text = (CASES / "wrong_code" / "pal_kernel_user_sgprs.ll").read_text()
    text = text.replace("-amdpal", triple)
    fewer = text.replace("noinline", 'noinline "amdgpu-no-dispatch-id"')
    outlines = (outline_of(run_llc(each, "gfx1030").stdout, "gfx1030") for each in (text, fewer))
    assert list(outline_differences(*outlines))


def blocks(*descriptions):
    """Each is the events of a block, and the blocks that it leads to."""
    events = {"s": "a store", "f": "fence", "b": "barrier", ".": "the end"}
    return {
        number: Block(tuple(events[letter] for letter in letters), tuple(successors))
        for number, (letters, *successors) in enumerate(descriptions)
    }


@pytest.mark.parametrize(
    ("other", "same"),
    [
        pytest.param(blocks(("", 1, 2), ("ssfsb.",), ("bsb.",)), True, id="tail-duplicated"),
        pytest.param(blocks(("", 2, 1), ("b", 4), ("s", 3), ("sf", 4), ("sb.",)), True, id="moved"),
        pytest.param(blocks(("", 1, 2), ("ssfsb.",), ("bs.",)), False, id="lost-on-one-path"),
        pytest.param(blocks(("", 1, 2), ("sfssb.",), ("bsb.",)), True, id="stores-are-one-run"),
        pytest.param(blocks(("", 1, 2), ("fssb.",), ("bsb.",)), False, id="fence-above-stores"),
        pytest.param(blocks(("", 1, 2), ("ssf", 3, 1), ("b", 3), ("sb.",)), False, id="new-loop"),
    ],
)
def test_paths_are_compared_and_not_blocks(other, same):
    merged = blocks(("", 1, 2), ("ssf", 3), ("b", 3), ("sb.",))
    assert (first_difference(merged, other) is None) == same
    assert (first_difference(other, merged) is None) == same
