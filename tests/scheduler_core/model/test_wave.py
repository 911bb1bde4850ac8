"""One wave, against published figures. docs/timing.md names their sources."""

import pytest

from tests.support.timing import clocks_each, usages

ADD = "v_add_f32_e32 v60, v61, v62"


@pytest.mark.parametrize("mcpu", ["gfx908", "gfx90a", "gfx942"])
def test_the_loads_of_a_pointer_chase_add_up_and_independent_ones_overlap(mcpu):
    def clocks(*addresses):
        loads = [f"global_load_dword v{n + 1}, {at}, s[0:1]" for n, at in enumerate(addresses)]
        return clocks_each(mcpu, *loads, "s_waitcnt vmcnt(0)", case="latency_only")

    assert clocks("v0", "v1", "v2", "v3") == pytest.approx(4 * clocks("v0"), rel=0.02)
    assert clocks("v0", "v0", "v0", "v0") == pytest.approx(clocks("v0"), rel=0.03)


@pytest.mark.parametrize(("mcpu", "clocks"), [("gfx906", 4), ("gfx942", 4), ("gfx1100", 1)])
def test_independent_arithmetic_issues_at_the_documented_rate(mcpu, clocks):
    adds = [f"v_add_f32_e32 v{n}, v61, v62" for n in range(8)]
    assert clocks_each(mcpu, *adds) == 8 * clocks


@pytest.mark.parametrize(
    ("mcpu", "instruction", "clocks", "for_valu"),
    [
        ("gfx908", "v_mfma_f32_32x32x8f16 a[0:15], v[0:1], v[2:3], a[0:15]", 64, 56),
        ("gfx90a", "v_mfma_f32_32x32x8f16 a[0:15], v[0:1], v[2:3], a[0:15]", 64, 60),
        ("gfx90a", "v_mfma_f32_32x32x2f32 a[0:15], v0, v2, a[0:15]", 64, 60),
        ("gfx90a", "v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[0:3]", 32, 28),
        ("gfx90a", "v_mfma_f64_16x16x4f64 a[0:7], v[0:1], v[2:3], a[0:7]", 32, 0),
        ("gfx942", "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]", 32, 28),
        ("gfx942", "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]", 16, 12),
        ("gfx942", "v_mfma_f32_16x16x32_fp8_fp8 a[0:3], v[0:1], v[2:3], a[0:3]", 16, 12),
        ("gfx942", "v_mfma_f32_32x32x2_f32 a[0:15], v0, v2, a[0:15]", 64, 0),
        ("gfx942", "v_mfma_f64_16x16x4_f64 a[0:7], v[0:1], v[2:3], a[0:7]", 32, 0),
    ],
)
def test_matrix_instructions_hide_as_much_arithmetic_as_amd_says(
    mcpu, instruction, clocks, for_valu
):
    hidden = [ADD] * (for_valu // 4)
    assert clocks_each(mcpu, instruction) == clocks_each(mcpu, instruction, *hidden) == clocks
    assert clocks_each(mcpu, instruction, *hidden, ADD) == clocks + 4


@pytest.mark.parametrize(("mcpu", "clocks"), [("gfx1100", 32), ("gfx1200", 16)])
def test_wmma_hides_nothing(mcpu, clocks):
    wmma = "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]"
    assert (clocks_each(mcpu, wmma), clocks_each(mcpu, wmma, ADD)) == (clocks, clocks + 1)


@pytest.mark.parametrize(
    ("store", "clocks"), [("ds_write_b32 v0, v1", 8), ("ds_write_b128 v0, v[4:7]", 20)]
)
def test_the_four_simds_share_the_documented_rate_of_lds(store, clocks):
    assert clocks_each("gfx90a", store) == 4 * clocks


@pytest.mark.parametrize(
    ("mcpu", "load", "wait"),
    [
        ("gfx90a", "global_load_dword v{}, v[20:21], off", "s_waitcnt vmcnt({})"),
        ("gfx1200", "global_load_b32 v{}, v[20:21], off", "s_wait_loadcnt {:#x}"),
        ("gfx1200", "global_load_b32 v{}, v[20:21], off", "s_wait_loadcnt_dscnt {:#x}00"),
    ],
)
def test_a_wait_leaves_the_later_loads_in_flight(mcpu, load, wait):
    def clocks(remaining):
        lines = [line for n in range(4) for line in (load.format(n), wait.format(remaining))]
        return usages(mcpu, lines).latency_only.alone

    assert clocks(0) / clocks(3) == pytest.approx(4, rel=0.1)
    assert clocks(1) / clocks(3) == pytest.approx(2, rel=0.1)


def test_only_gpus_before_gfx10_wait_for_stores_with_their_loads():
    lines = ("global_store_dword v[0:1], v2, off", "s_waitcnt vmcnt(0)")
    assert clocks_each("gfx90a", *lines) > 200 > clocks_each("gfx1030", *lines)


def test_a_spill_in_a_loop_costs_more_than_two_outside_it():
    reload = ["scratch_load_dword v0, off, off", "s_waitcnt vmcnt(0)"]

    def clocks(before, inside):
        loop = [".LBB0_1:", *inside, ADD, "s_cbranch_scc1 .LBB0_1"]
        return usages("gfx942", [*before, *loop, "s_endpgm"]).cached.alone

    assert clocks([], reload) > 4 * clocks(reload * 2, [])
