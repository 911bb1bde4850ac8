import pytest

from scheduler_core.errors import InputError
from scheduler_core.results import Hints
from scheduler_core.sched.occupancy_record import OccupancyRecord
from scheduler_core.target.limits import function_limits
from scheduler_core.target.module_target import ModuleTarget
from scheduler_core.target.processors import subtarget


def limits(mcpu="gfx90a", size=None, lds=0, dynamic=0, **named):
    attributes = {f"amdgpu-{name.replace('_', '-')}": value for name, value in named.items()}
    attributes["amdgpu-lds-size"] = str(lds)
    if size:
        attributes["amdgpu-flat-work-group-size"] = size
    return function_limits(ModuleTarget(mcpu, dynamic), attributes, "amdgpu_kernel", lds)


def test_the_range_of_upstreams_example():
    assert limits("gfx900", "513,1024").range == (7, 10)


def test_other_ranges_are_given_only_where_they_differ():
    exact = limits("gfx900", "513,1024")
    assert (exact.true_range(), exact.hardware_range()) == (None, None)
    wide = limits("gfx900", "128,1024")
    assert (wide.range, wide.true_range(), wide.hardware_range()) == ((8, 8), (7, 10), None)
    odd = limits("gfx90a", "256,256", lds=13100)
    assert (odd.range, odd.true_range(), odd.hardware_range()) == ((5, 5), None, (4, 4))


def test_launch_time_lds_lowers_the_cap_but_not_the_budget():
    without, launched = limits(size="256,256"), limits(size="256,256", dynamic=32768)
    assert (launched.cap, launched.static_cap) == (2, without.cap)
    assert launched.vgpr_budget == without.vgpr_budget
    assert launched.achieved(10, 10, 0) == (2, "lds")


@pytest.mark.parametrize(
    ("function", "pressure", "expected"),
    [
        (limits(size="1,256"), (10, 10, 0), (8, "hardware")),
        (limits(size="1,256"), (10, 65, 0), (7, "vgpr")),
        (limits(size="1,256"), (10, 30, 100), (3, "agpr")),
        (limits("gfx908", "1,256"), (10, 30, 100), (2, "agpr")),
        (limits("gfx900", "1,256"), (90, 10, 0), (8, "sgpr")),
        (limits("gfx900", "896,896"), (10, 10, 0), (7, "workgroup")),
        (limits(size="256,256", waves_per_eu="2,2"), (10, 10, 0), (2, "attribute")),
        pytest.param(limits(), (10, 400, 0), (4, "vgpr"), id="spills-rather-than-lose-waves"),
        pytest.param(limits(size="1,256"), (10, 300, 0), (1, "vgpr"), id="overflows-into-agprs"),
    ],
)
def test_what_limits_the_waves(function, pressure, expected):
    assert function.achieved(*pressure) == expected


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (limits("gfx900", waves_per_eu="2,2"), "work-group of 1024 already needs 4"),
        (limits(size="256,256", lds=16384, waves_per_eu="8"), "allow at most 4"),
        (limits(waves_per_eu="6,5"), "above its maximum"),
        (limits(waves_per_eu="4,10"), "gfx90a runs at most 8"),
    ],
)
def test_an_ignored_request_says_why(function, reason):
    assert function.requested_waves is not None
    assert reason in function.waves_ignored


@pytest.mark.parametrize(
    ("function", "source"),
    [
        (limits(), "the default work-group size"),
        (limits(size="1,512"), '"amdgpu-flat-work-group-size"="1,512"'),
        (limits(size="1,256", waves_per_eu="4"), '"amdgpu-waves-per-eu"="4"'),
        (limits(size="1,256", num_vgpr="40"), '"amdgpu-num-vgpr"="40"'),
        (limits(size="1,256"), "all that a wave can address"),
    ],
)
def test_the_budget_names_its_source(function, source):
    assert function.budget_source().startswith(source)


@pytest.mark.parametrize("value", ["", "x", "1,2,3", "-1,64", "64,"])
def test_a_malformed_attribute_counts_as_absent(value):
    assert limits(flat_work_group_size=value).workgroup_size == (1, 1024)


def test_target_ids_and_unknown_names():
    assert subtarget("gfx90a").xnack
    assert not subtarget("gfx90a:sramecc+:xnack-").xnack
    with pytest.raises(InputError, match=r"unknown GPU 'GFX90A'; did you mean gfx90a"):
        subtarget("GFX90A")
    with pytest.raises(InputError, match="bad target id"):
        subtarget("gfx90a:fast")


def test_the_record_stays_within_its_cap_and_keeps_each_change():
    record = OccupancyRecord(limits(size="256,256", lds=10000), Hints())
    record.limit(7, "no change")
    record.limit(3, "pressure")
    trial = record.copy()
    trial.increase(2, "no change")
    trial.increase(8, "rematerialised")
    assert (record.initial, record.get(), trial.get()) == (6, 3, 6)
    assert [(c.waves, c.reason) for c in trial.history] == [(3, "pressure"), (6, "rematerialised")]
    assert len(record.history) == 1


@pytest.mark.parametrize(
    ("hints", "floor"), [(Hints(), 8), (Hints(memory_bound=True), 4), (Hints(wave_limiter=True), 4)]
)
def test_hints_let_the_record_fall_to_four(hints, floor):
    record = OccupancyRecord(limits(), hints)
    assert record.min_allowed() == floor
    record.limit(2, "pressure")
    assert record.min_allowed() == 2
