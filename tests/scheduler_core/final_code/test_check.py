"""The check of final code. Two compiles by llc must pass it, and no planted fault may."""

import re
from functools import cache
from random import Random

import pytest

from scheduler_core.final_code.assembly_file import AssemblyFile
from scheduler_core.final_code.check import judge
from tests.support.examples import example_ir
from tests.support.hip import device_assembly
from tests.support.llc import run_llc
from tests.support.random_kernels import RandomKernel
from tools.conformance.faults import faults_in

UNSCHEDULED = "-enable-misched=0"


def judged(ordinary, ours, mcpu, name=None, needs_proof=True):
    reference = AssemblyFile(ordinary, mcpu, "llc")
    return judge(reference, AssemblyFile(ours, mcpu), name or min(reference.texts), needs_proof)


@cache
def both_compiles(example, *flags):
    ir, mcpu = example_ir(example)
    return run_llc(ir, mcpu, *flags).stdout, run_llc(ir, mcpu, *flags, UNSCHEDULED).stdout, mcpu


def kernels_in(assembly):
    return re.findall(r"\.amdhsa_kernel (\S+)", assembly)


@pytest.mark.parametrize("example", ["attention", "gemm", "hash", "nbody", "saxpy", "stencil"])
def test_two_schedules_of_llc_are_proved_equal(example):
    ordinary, other, mcpu = both_compiles(example)
    for name in kernels_in(ordinary):
        judgement = judged(ordinary, other, mcpu, name)
        assert (judgement.objection, judgement.proof()) == (None, "equal")


@pytest.mark.parametrize("mcpu", ["gfx803", "gfx90a", "gfx1030", "gfx1100", "gfx1201"])
def test_random_kernels_with_divergent_branches_and_loops(mcpu):
    kernels = [RandomKernel(seed, 9).for_gpu().replace(" k(", f" k{seed}(") for seed in range(12)]
    ordinary, other = (
        device_assembly("".join(kernels), mcpu, "-fuse-cuid=none", *flags)
        for flags in ((), ("-mllvm", UNSCHEDULED))
    )
    for name in kernels_in(ordinary):
        assert judged(ordinary, other, mcpu, name).objection is None, name
    # Another kernel in its place has the same arguments and descriptor, and other values.
    files = [AssemblyFile(each, mcpu).texts for each in (ordinary, other)]
    for seed in range(11):
        impostor = other.replace(files[1][f"k{seed}"], files[1][f"k{seed + 1}"], 1)
        assert judged(ordinary, impostor, mcpu, f"k{seed}").objection


@pytest.mark.parametrize("example", ["attention", "nbody"])
def test_planted_faults_are_refused(example):
    ordinary, other, mcpu = both_compiles(example)
    lines, (name, *_), random = other.split("\n"), kernels_in(ordinary), Random(0)
    planted = 0
    kinds = faults_in(lines, name, random)
    del kinds["a dropped s_nop"]  # llc pads spills for no reason; see test_wait_states.py
    # Accumulators start as copies of one zero, so another source for a copy may be no fault.
    operands = kinds["a changed operand"]
    operands[:] = [each for each in operands if "v_mov" not in each.describe(lines)]
    for faults in kinds.values():
        for fault in random.sample(faults, min(len(faults), 8)):
            assert judged(ordinary, fault.planted_in(lines), mcpu, name).objection, fault.describe(
                lines
            )
            planted += 1
    assert planted >= 24


PROLOGUE = """
; -- Begin function k
k:
\ts_load_dwordx4 s[0:3], s[4:5], 0x0
\tv_lshlrev_b32_e32 v0, 2, v0
\ts_waitcnt lgkmcnt(0)
\tglobal_load_dword v1, v0, s[0:1]
\tglobal_load_dword v2, v0, s[0:1] offset:4
\ts_waitcnt vmcnt(0)
"""
STORE = "global_store_dword v0, v3, s[2:3]"
IF_LESS = "v_cmp_lt_u32_e32 vcc, v1, v2; s_and_saveexec_b64 s[6:7], vcc"
END_IF = "s_or_b64 exec, exec, s[6:7]"
ROUND = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 3"
PRODUCT = "v_mul_f32_e32 v3, v1, v2"
LDS_STORE, LDS_LOAD = "ds_write_b32 v0, v1", "ds_read_b32 v3, v0; s_waitcnt lgkmcnt(0)"


def counted_loop(body, trips=8):
    end = f"s_add_i32 s8, s8, 1; s_cmp_lt_u32 s8, {trips}; s_cbranch_scc1 .LBB0_1"
    return f"v_mov_b32_e32 v3, 0; s_mov_b32 s8, 0; .LBB0_1:; {body}; {end}; {STORE}"


def divergent_loop(after):
    """Each lane counts up to its own v1."""
    start = "v_mov_b32_e32 v3, 0; s_mov_b32 s8, 0; s_mov_b64 s[6:7], 0; .LBB0_1:"
    trip = "s_add_i32 s8, s8, 1; v_mov_b32_e32 v3, s8; v_cmp_ge_u32_e32 vcc, s8, v1"
    end = "s_or_b64 s[6:7], vcc, s[6:7]; s_andn2_b64 exec, exec, s[6:7]; s_cbranch_execnz .LBB0_1"
    return f"{start}; {trip}; {end}; {END_IF}; {after}; {STORE}"


def kernel(statements):
    lines = [each if each.endswith(":") else f"\t{each}" for each in statements.split("; ")]
    return PROLOGUE + "\n".join([*lines, "\ts_endpgm", ".Lfunc_end0:\n"])


EQUAL = {
    "swapped operands": ("v_sub_f32_e32 v3, v1, v2", "v_subrev_f32_e32 v3, v2, v1"),
    "an inverted comparison": (
        "v_cmp_lt_u32_e32 vcc, v1, v2; v_cndmask_b32_e32 v3, v1, v2, vcc",
        "v_cmp_le_u32_e32 vcc, v2, v1; v_cndmask_b32_e32 v3, v2, v1, vcc",
    ),
    "a skipped branch": (
        f"v_mov_b32_e32 v3, 0; {IF_LESS}; s_cbranch_execz .LBB0_2; {PRODUCT}; .LBB0_2:; {END_IF}",
        f"v_mov_b32_e32 v3, 0; {IF_LESS}; {PRODUCT}; {END_IF}",
    ),
    "a scalar spill": (
        "v_mov_b32_e32 v3, s1",
        "v_writelane_b32 v9, s1, 5; s_mov_b32 s1, 0; v_readlane_b32 s9, v9, 5; v_mov_b32 v3, s9",
    ),
    "a constant in another form": ("v_mov_b32_e32 v3, 0x80000000", "v_bfrev_b32_e32 v3, 1"),
    "an address's constant in another place": (
        "v_and_b32 v3, 4, v1; v_or_b32 v3, 3, v3; v_lshlrev_b32 v3, 4, v3; "
        "v_add_lshl_u32 v3, v2, v3, 2",
        "v_and_b32 v3, 4, v1; v_lshlrev_b32 v3, 4, v3; v_add_lshl_u32 v3, v2, v3, 2; "
        "v_add_u32 v3, 0xc0, v3",
    ),
    "a sum for an `or` of other bits": tuple(
        f"s_lshl_b32 s8, s1, 12; {each}; v_mov_b32 v3, s8"
        for each in ("s_or_b32 s8, s8, 0xfc0", "s_addk_i32 s8, 0xfc0")
    ),
    "a stale half that is shifted out": (
        "v_lshlrev_b32 v3, 16, v1",
        "v_mov_b32_sdwa v2, v1 dst_sel:WORD_0 dst_unused:UNUSED_PRESERVE src0_sel:WORD_0; "
        "v_lshlrev_b32 v3, 16, v2",
    ),
    "a stale word beside a bit field": tuple(
        f"s_mov_b32 s1, {each}; s_bfe_i64 s[8:9], s[0:1], 0x100010; v_mov_b32 v3, s9"
        for each in (0, 1)
    ),
}
DIFFERENT = {
    "a fused multiply": (f"{PRODUCT}; v_add_f32_e32 v3, v3, v1", "v_fma_f32 v3, v1, v2, v1"),
    "another association": (
        "v_add_f32_e32 v3, v1, v2; v_add_f32_e32 v3, v3, v2",
        "v_add_f32_e32 v3, v2, v2; v_add_f32_e32 v3, v3, v1",
    ),
    "a sum for an `or` that may carry": tuple(
        f"s_lshl_b32 s8, s1, 11; {each}; v_mov_b32 v3, s8"
        for each in ("s_or_b32 s8, s8, 0xfc0", "s_addk_i32 s8, 0xfc0")
    ),
    "a bit field that reaches the high word": tuple(
        f"s_mov_b32 s1, {each}; s_bfe_i64 s[8:9], s[0:1], 0x100011; v_mov_b32 v3, s9"
        for each in (0, 1)
    ),
    "a zero of the other sign": ("v_fma_f32 v3, v1, v2, neg(0)", "v_fma_f32 v3, v1, v2, 0"),
    "another rounding mode": (f"{PRODUCT}; {ROUND}", f"{ROUND}; {PRODUCT}"),
    "a comparison that differs for NaN": (
        "v_cmp_lt_f32_e32 vcc, v1, v2; v_cndmask_b32_e32 v3, v1, v2, vcc",
        "v_cmp_ge_f32_e32 vcc, v1, v2; v_cndmask_b32_e32 v3, v2, v1, vcc",
    ),
    "a value for fewer lanes": (
        f"{PRODUCT}; {IF_LESS}; {END_IF}",
        f"{IF_LESS}; {PRODUCT}; {END_IF}",
    ),
    "half of a mask": (
        f"{PRODUCT}; {IF_LESS}",
        f"{PRODUCT}; v_cmp_lt_u32_e32 vcc, v1, v2; s_mov_b32 exec_lo, vcc_lo",
    ),
    "a read of lanes that were off": (
        f"{PRODUCT}; {IF_LESS}; v_readlane_b32 s9, v3, 0; v_mov_b32_e32 v3, s9",
        f"{IF_LESS}; {PRODUCT}; v_readlane_b32 s9, v3, 0; v_mov_b32_e32 v3, s9",
    ),
    "a load ahead of its store": (f"{LDS_STORE}; {LDS_LOAD}", f"{LDS_LOAD}; {LDS_STORE}"),
    "a load across a barrier": (f"s_barrier; {LDS_LOAD}", f"{LDS_LOAD}; s_barrier"),
    "the first of two loads for the second": (
        f"ds_read_b32 v4, v0; ds_write_b32 v2, v1; {LDS_LOAD}",
        f"{LDS_LOAD}; ds_write_b32 v2, v1; ds_read_b32 v4, v0",
    ),
    "a store more": (PRODUCT, f"{PRODUCT}; {LDS_STORE}"),
    "another count of trips": (counted_loop(PRODUCT), counted_loop(PRODUCT, 9)),
    "a difference from the second trip on": (
        counted_loop("v_add_u32_e32 v3, v3, v1; v_add_u32_e32 v1, 1, v1"),
        counted_loop("v_add_u32_e32 v3, v3, v1; v_add_u32_e32 v2, 1, v1"),
    ),
    "a difference from the fourth trip on": tuple(
        "v_mov_b32_e32 v4, 0; v_mov_b32_e32 v5, 0; v_mov_b32_e32 v6, 0; "
        + counted_loop(
            "v_mov_b32_e32 v3, v4; v_mov_b32_e32 v4, v5; v_mov_b32_e32 v5, v6; "
            f"v_mov_b32_e32 v6, {source}"
        )
        for source in ("v1", "v2")
    ),
    "a load out of its loop": (
        counted_loop(f"{LDS_LOAD}; ds_write_b32 v2, v1"),
        f"{LDS_LOAD}; " + counted_loop("ds_write_b32 v2, v1").partition("; ")[2],
    ),
    "a scalar's last value for lanes that left earlier": (
        divergent_loop("s_nop 0"),
        divergent_loop("v_mov_b32_e32 v3, s8"),
    ),
}


@pytest.mark.parametrize("name", EQUAL)
def test_what_a_compiler_may_spell_in_two_ways(name):
    one, other = (kernel(f"{each}; {STORE}") for each in EQUAL[name])
    assert judged(one, other, "gfx906").objection is None


@pytest.mark.parametrize("name", DIFFERENT)
def test_what_is_not_equal(name):
    one, other = (kernel(f"{each}; {STORE}") for each in DIFFERENT[name])
    assert judged(one, one, "gfx906").objection is None
    assert "not proved equal" in judged(one, other, "gfx906").objection
    assert "not proved equal" in judged(other, one, "gfx906").objection


def test_the_proof_is_required_only_where_nothing_else_vouches():
    code = kernel(f"{PRODUCT}; s_swappc_b64 s[30:31], s[0:1]; {STORE}")
    plain = judged(code, code, "gfx906", needs_proof=False)
    assert (plain.objection, plain.proof()) == (None, "unproved")
    inline = code.replace(f"\t{PRODUCT}", f"\t;;#ASMSTART\n{PRODUCT}\n\t;;#ASMEND")
    assert "has inline assembly" in judged(inline, inline, "gfx906", needs_proof=False).objection


@pytest.mark.parametrize(
    "tail", ["", "; s_swappc_b64 s[30:31], s[0:1]"], ids=["proved", "unproved"]
)
@pytest.mark.parametrize(("access", "counter"), [(STORE, "vmcnt"), (LDS_STORE, "lgkmcnt")])
def test_an_access_must_end_before_a_barrier_if_the_ordinary_code_waits(access, counter, tail):
    waiting = kernel(f"{PRODUCT}; {access}; s_waitcnt {counter}(0); s_barrier{tail}")
    hasty = kernel(f"{PRODUCT}; {access}; s_barrier{tail}")
    assert "may not have ended" in judged(waiting, hasty, "gfx906", needs_proof=False).objection
    assert judged(hasty, waiting, "gfx906", needs_proof=False).objection is None


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (r"float_denorm_mode_32 3", "float_denorm_mode_32 0", "float_denorm_mode_32 is 0, not 3"),
        (r"next_free_vgpr \d+", "next_free_vgpr 4", "its descriptor has next_free_vgpr 4"),
        (r"(amdhsa_private_segment_fixed_size) \d+", r"\1 8", "private_segment_fixed_size 8"),
        (r"(\.kernarg_segment_size:) \d+", r"\1 4", "kernarg_segment_size is 4"),
        (r"; %bb.0:", "\tv_nop", "its entry sequence is 'v_nop'"),
    ],
)
def test_the_descriptor_and_the_entry_sequence_must_hold(old, new, cause):
    ordinary, other, mcpu = both_compiles("nbody")
    assert cause in judged(ordinary, re.sub(old, new, other, count=1), mcpu).objection


def test_a_loop_may_be_aligned_in_one_code_only():
    plain = kernel(counted_loop(PRODUCT))
    aligned = plain.replace(".LBB0_1:", "\t.p2align\t5, , 4\n.LBB0_1:")
    assert judged(plain, aligned, "gfx950").objection is None
    assert judged(aligned, plain, "gfx950").objection is None


def test_debug_sections_may_come_and_go():
    ordinary, other, mcpu = both_compiles("saxpy")
    ranges = '\t.section\t.debug_ranges,"",@progbits\n\t.quad\t0\n'
    assert judged(ordinary + ranges, other, mcpu).objection is None


def test_arguments_may_be_preloaded_in_the_ordinary_code_alone():
    ir = """define amdgpu_kernel void @k(ptr addrspace(1) inreg %p, i32 inreg %a, i32 inreg %b) {
    %c = sub i32 %a, %b
    store i32 %c, ptr addrspace(1) %p
    ret void
    }"""
    loading = ir.replace(" inreg", "")
    ordinary, ours = run_llc(ir, "gfx942").stdout, run_llc(loading, "gfx942").stdout
    assert "kernarg_preload_length 4" in ordinary
    assert judged(ordinary, ours, "gfx942").objection is None
    swapped = run_llc(loading.replace("%a, %b", "%b, %a"), "gfx942").stdout
    assert "not proved equal" in judged(ordinary, swapped, "gfx942").objection


@pytest.mark.parametrize(
    "statement",
    [".rept 2\nv_add_u32 v3, v3, v1\n.endr", "v_add_u32 v3, v[first], v1", "my_macro v3"],
)
def test_inline_assembly_that_cannot_be_read_does_not_ship(statement):
    code = kernel(f"{PRODUCT}; s_nop 0; {STORE}").replace(
        "\ts_nop 0", f"\t;;#ASMSTART\n\t{statement}\n\t;;#ASMEND"
    )
    assert "not proved equal" in judged(code, code, "gfx906").objection


def test_inline_assembly_is_read_as_the_assembler_reads_it():
    plain = kernel(f"ds_read_b32 v3, v0 offset:24; s_waitcnt lgkmcnt(0); {STORE}")
    free = "\t;;#ASMSTART\n  DS_READ_B32 v[0x3],v0  offset: 8 + 2*8 // two rows on\n\t;;#ASMEND"
    assert judged(plain, re.sub(r"\tds_read.*", free, plain), "gfx906").objection is None
