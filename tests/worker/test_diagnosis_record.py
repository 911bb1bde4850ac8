"""The record of a function's limits gives the client the limits that the runner had."""

import random

import msgspec

from scheduler_core.target.limits import function_limits
from scheduler_core.target.module_target import Launch, ModuleTarget
from scheduler_core.target.processors import PROCESSORS
from worker.diagnosis import StoredLimits

CHOICES = {
    "target-features": ["+wavefrontsize64", "+cumode", "-cumode,+wavefrontsize64", "-xnack"],
    "amdgpu-flat-work-group-size": ["1,1024", "64,64", "1,256"],
    "amdgpu-waves-per-eu": ["1,1", "4", "2,6"],
    "amdgpu-agpr-alloc": ["0", "32"],
    "amdgpu-num-vgpr": ["24", "100"],
    "amdgpu-dynamic-vgpr-block-size": ["16", "32"],
}


def facts(limits):
    budgets = limits.vgpr_budget, limits.arch_vgpr_budget, limits.agpr_budget, limits.sgpr_budget
    waves = [limits.waves_for(sgprs, vgprs, 0) for sgprs in (0, 90) for vgprs in range(1, 128, 7)]
    ranges = limits.range, limits.hardware_range(), limits.cap, limits.running_waves(20, 90)
    return budgets, waves, ranges, limits.budget_source(), limits.cap_limiter()


def test_limits_survive_the_cache():
    chance = random.Random(1)
    for _ in range(500):
        attributes = {n: chance.choice(v) for n, v in CHOICES.items() if chance.random() < 0.4}
        convention = chance.choice(["amdgpu_kernel", "amdgpu_ps", ""])
        limits = function_limits(
            ModuleTarget(chance.choice(sorted(PROCESSORS)), chance.choice([0, 4096])),
            attributes,
            convention,
            chance.choice([0, 13100]),
            chance.choice(["amdgcn-amd-amdhsa", "amdgcn--amdpal"]),
            Launch(),
        )
        stored = msgspec.msgpack.encode(StoredLimits.of(limits, convention))
        assert facts(msgspec.msgpack.decode(stored, type=StoredLimits).restored()) == facts(limits)
