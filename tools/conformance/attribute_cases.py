"""Modules of small functions with random occupancy attributes, valid and not."""

from random import Random
from typing import Final

from scheduler_core.target.conventions import SINGLE_WAVE_SHADERS
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE, Subtarget, subtarget

_SHADERS: Final = sorted(SINGLE_WAVE_SHADERS | {"amdgpu_cs"})


def random_module(random: Random, mcpu: str, functions: int, instruction: str = "") -> str:
    """Functions `f0`, `f1` and so on. `instruction` goes in each, with `{name}` filled in."""
    triple = random.choice(["amdgcn-amd-amdhsa", "amdgcn-amd-amdhsa", "amdgcn-amd-amdpal"])
    if subtarget(mcpu).generation == 6:
        triple = "amdgcn-amd-amdpal"  # HSA needs flat addressing
    conventions = ["amdgpu_kernel"] * 5 + ["ccc"] if "hsa" in triple else [*_SHADERS, "amdgpu_cs"]
    lines = [f'target triple = "{triple}"']
    for number in range(functions):
        name = f"f{number}"
        convention = random.choice(conventions)
        features = _features(random, subtarget(mcpu))
        target = subtarget(mcpu, features)
        body = [instruction.replace("{name}", name), "ret void"]
        if convention != "ccc" and random.random() < 0.6:
            size = _lds_bytes(random, target)
            lines.append(f"@{name}.lds = internal addrspace(3) global [{size} x i8] poison")
            body.insert(0, f"store volatile i8 0, ptr addrspace(3) @{name}.lds")
        attributes = _attributes(random, target) | {"target-features": features}
        text = " ".join(f'"{key}"="{value}"' for key, value in attributes.items())
        lines += [f"define {convention} void @{name}() {text} {{", *body, "}"]
    return "\n".join(lines) + "\n"


def _features(random: Random, target: Subtarget) -> str:
    choices = ["-xnack"] if target.xnack and target.generation < 10 else []
    if target.generation >= 10 and not target.cumode:
        choices += ["+wavefrontsize64", "+cumode"]
    return ",".join(feature for feature in choices if random.random() < 0.4)


def _lds_bytes(random: Random, target: Subtarget) -> int:
    """Draws a size of LDS. Half of them lie at a step, where one more byte costs a work-group."""
    at_step = target.lds_per_cu // random.randint(1, 40) + random.randint(0, 1)
    anywhere = random.randint(1, target.lds_per_workgroup >> random.randint(0, 4))
    return min(random.choice([at_step, anywhere]), target.lds_per_workgroup)


def _workgroup_size(random: Random) -> int:
    return random.choice([random.randint(1, MAX_WORKGROUP_SIZE), 32 << random.randint(0, 5)])


def _attributes(random: Random, target: Subtarget) -> dict[str, str]:
    low, high = sorted([_workgroup_size(random), _workgroup_size(random)])
    sizes = [f"{low},{high}"] * 5 + [f"{low},{low}", f"1,{low}"] * 2
    least, most = sorted(random.randint(0, target.max_waves + 1) for _ in range(2))
    agprs = random.randint(0, 160)
    candidates = {
        "amdgpu-flat-work-group-size": (0.85, [*sizes, f"{high},{low}", f"{low},2048"]),
        "amdgpu-waves-per-eu": (0.6, [f"{least}", f"{least},{most}", f"{most}, {least}"]),
        "amdgpu-num-vgpr": (0.2, [str(random.randint(8, 300))]),
        "amdgpu-num-sgpr": (0.2, [str(random.randint(32, 120))]),
        "amdgpu-agpr-alloc": (0.4, ["0", str(agprs // 8), f"{agprs // 8},{agprs}"]),
        "amdgpu-no-flat-scratch-init": (0.5, [""]),
    }
    return {
        name: random.choice(values)
        for name, (chance, values) in candidates.items()
        if random.random() < chance
    }
