"""The processor table, the occupancy formulas and the budgets, against llc."""

import json
import re
import subprocess
from pathlib import Path
from random import Random

import pytest

from scheduler_core.ir.module import IrModule
from scheduler_core.mir.module import split_module
from scheduler_core.target import occupancy
from scheduler_core.target.limits import function_limits
from scheduler_core.target.module_target import ModuleTarget
from scheduler_core.target.processors import FAMILIES, PROCESSORS, subtarget
from tests.support.llc import CASES, lower, remarks, run_llc, tool
from tools.conformance.attribute_cases import random_module
from tools.conformance.occupancy import compare, limits_of, random_modules
from tools.harness.modules import Lowered, function_info
from tools.harness.tally import Tally
from worker.llvm.toolchain import Llc

ONE_OF_EACH_FAMILY = [family.names[0] for family in FAMILIES]
MODES = [
    *((mcpu, "") for mcpu in ONE_OF_EACH_FAMILY),
    ("gfx1010", "+wavefrontsize64"),
    ("gfx1030", "+wavefrontsize64,+cumode"),
    ("gfx1100", "+wavefrontsize64"),
]


def lowered(ir, mcpu):
    mir = split_module(lower(ir, mcpu))
    return Lowered(mcpu, mir, IrModule(mir.ir_text()), {})


def kernel(name, attributes, clobbers=()):
    text = " ".join(f'"{key}"="{value}"' for key, value in attributes.items())
    constraints = ",".join(f"~{{{register}}}" for register in clobbers)
    return (
        f"define amdgpu_kernel void @{name}() {text} {{\n"
        f'  call void asm sideeffect "; clobber", "{constraints}"()\n  ret void\n}}\n'
    )


def test_the_table_has_exactly_the_processors_of_llc():
    command = [tool("llc-22"), "-mtriple=amdgcn", "-mcpu=help"]
    listing = subprocess.run(command, capture_output=True, text=True, input="", check=True).stderr
    assert set(re.findall(r"Select the (\S+) processor", listing)) == set(PROCESSORS)


def test_initial_record_on_every_processor():
    tally = Tally("initial")
    compare(tally, "random", random_modules(Llc(Path(tool("llc-22"))), 1, PROCESSORS, 600))
    assert tally.total >= 600
    assert tally.misses == []


def test_initial_record_of_the_lds_cases():
    expected = json.loads((CASES / "expected.json").read_text())["lds_and_waves.ll"]
    module = lowered((CASES / "lds_and_waves.ll").read_text(), expected["mcpu"])
    ours = {document.name: limits_of(module, document).cap for document in module.mir.documents}
    assert ours == {name: row["mir_occupancy"] for name, row in expected["functions"].items()}


@pytest.mark.parametrize(("mcpu", "features"), MODES)
def test_waves_on_both_sides_of_each_register_step(mcpu, features):
    triple = "amdgcn-amd-amdpal" if subtarget(mcpu).generation == 6 else "amdgcn-amd-amdhsa"
    attributes = {"amdgpu-flat-work-group-size": "1,32", "target-features": features}
    limits = function_limits(ModuleTarget(mcpu), attributes, "amdgpu_kernel", 0, triple=triple)
    target = limits.target
    steps = {limits.max_vgprs(waves) for waves in range(1, target.max_waves + 1)}
    vector = [count for step in steps for count in (step, step + 1)]
    counts = [(8, count, 0) for count in vector if count <= 256]  # inline asm names no more
    if target.has_agprs:
        counts += [(8, 5, count - 8) for count in vector if count - 8 <= limits.agpr_budget]
    ir = f'target triple = "{triple}"\n'
    for number, (_, vgpr, agpr) in enumerate(counts):
        clobbers = [f"v{vgpr - 1}", f"a{agpr - 1}"] if agpr else [f"v{vgpr - 1}"]
        ir += kernel(f"v{number}", attributes, clobbers)

    figures = remarks(ir, mcpu)

    for number, pressure in enumerate(counts):
        assert limits.achieved(*pressure)[0] == figures[f"v{number}"]["Occupancy"], pressure


@pytest.mark.parametrize("mcpu", ["gfx700", "gfx900", "gfx90a", "gfx1010", "gfx1100", "gfx1250"])
def test_padding_for_a_maximum_of_waves(mcpu):
    target = subtarget(mcpu, "+trap-handler")
    maxima = range(1, target.max_waves + 1)
    ir = "".join(
        kernel(f"k{n}", {"amdgpu-flat-work-group-size": "1,32", "amdgpu-waves-per-eu": f"1,{n}"})
        for n in maxima
    )
    assembly = run_llc(ir, mcpu).stdout
    sgprs, vgprs, waves = (
        [int(count) for count in re.findall(rf"; {label}: (\d+)", assembly)]
        for label in ("NumSGPRsForWavesPerEU", "NumVGPRsForWavesPerEU", "Occupancy")
    )
    assert [max(occupancy.min_vgprs(target, n), 1) for n in maxima] == vgprs
    assert [max(occupancy.min_sgprs(target, n), sgprs[-1]) for n in maxima] == sgprs
    counts = zip(sgprs, vgprs, strict=True)
    assert [occupancy.register_limit(target, s, v, 0)[0] for s, v in counts] == waves


@pytest.mark.parametrize(
    ("mcpu", "features"),
    [
        *((mcpu, "") for mcpu in ("gfx700", "gfx802", "gfx803", "gfx900", "gfx942", "gfx1100")),
        ("gfx900", "-xnack"),
    ],
)
def test_scalar_pressure_gives_the_waves_that_llc_reports(mcpu, features):
    attributes = {
        "amdgpu-flat-work-group-size": "1,32",
        "amdgpu-no-flat-scratch-init": "",
        "target-features": features,
    }
    limits = function_limits(ModuleTarget(mcpu), attributes, "amdgpu_kernel", 0)
    counts = range(44, limits.sgpr_budget + 1)
    figures = remarks(
        "".join(kernel(f"s{n}", attributes, [f"s{n - 1}", "vcc"]) for n in counts), mcpu
    )
    reported = {count: figures[f"s{count}"]["Occupancy"] for count in counts}
    assert {count: limits.waves_for(count, 1, 0) for count in counts} == reported
    for waves in set(reported.values()):
        assert limits.max_sgprs(waves) == max(n for n in counts if reported[n] >= waves)


@pytest.mark.parametrize("mcpu", ONE_OF_EACH_FAMILY)
def test_scalar_budget(mcpu):
    """llc sets aside the last aligned registers of the budget for copies of EXEC."""
    module = lowered(random_module(Random(mcpu), mcpu, 40), mcpu)
    for document in module.mir.documents:
        limits = limits_of(module, document)
        last = int(re.findall(r"\d+", function_info(document, "sgprForEXECCopy"))[-1])
        alignment = limits.target.wave_size // 32
        assert occupancy.round_down(limits.sgpr_budget, alignment) == last + 1, document.name


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx908", "gfx90a", "gfx950", "gfx1010", "gfx1201"])
def test_vector_budgets(mcpu):
    """llc warns about each clobbered register that lies beyond the budget."""
    ir = random_module(Random(mcpu), mcpu, 40, 'call void asm sideeffect "; {name}", "~{m0}"()')
    module = lowered(ir, mcpu)
    expected = []
    for document in module.mir.documents:
        limits = limits_of(module, document)
        # gfx908 keeps its last VGPR for copies between AGPRs.
        budgets = {"v": limits.arch_vgpr_budget - (mcpu == "gfx908"), "a": limits.agpr_budget}
        inside = [f"{file}{count - 1}" for file, count in budgets.items() if count > 0]
        beyond = [f"{file}{count}" for file, count in budgets.items() if count < 256]
        opening = f'"; {document.name}", "'
        ir = ir.replace(opening, opening + "".join(f"~{{{r}}}," for r in inside + beyond))
        expected.append(", ".join([*beyond, "m0"]))

    assert re.findall(r"reserved registers: (.*)", run_llc(ir, mcpu).stderr) == expected


@pytest.mark.parametrize("block", [16, 32])
def test_dynamic_vgpr_blocks(block):
    attributes = {"amdgpu-flat-work-group-size": "1,32", "amdgpu-dynamic-vgpr-block-size": block}
    limits = function_limits(
        ModuleTarget("gfx1200"), {k: str(v) for k, v in attributes.items()}, "ccc", 0
    )
    last = limits.vgpr_budget - 1
    ir = kernel("k", attributes, [f"v{last}", f"v{last + 1}", "m0"])
    reserved = re.findall(r"reserved registers: (.*)", run_llc(ir, "gfx1200").stderr)[0]
    assert f"v{last}" not in reserved
    assert last == 255 or f"v{last + 1}" in reserved


@pytest.mark.parametrize("sizes", [(513, 1024), (128, 1024), (64, 320)])
def test_true_range_ends_at_the_best_size_that_llc_is_given_alone(sizes):
    fixed = [*range(sizes[0], sizes[1], 64), sizes[1]]
    ir = "".join(kernel(f"k{n}", {"amdgpu-flat-work-group-size": f"{n},{n}"}) for n in fixed)
    waves = [figures["Occupancy"] for figures in remarks(ir, "gfx900").values()]
    fewest, most = occupancy.true_range(subtarget("gfx900"), 0, sizes)
    assert most == max(waves)
    assert min(waves) - 1 <= fewest <= min(waves)  # llc counts the fullest EU, this the emptiest


@pytest.mark.parametrize(
    "mcpu", [gpu for gpu in ONE_OF_EACH_FAMILY if subtarget(gpu).lds_block not in (1024, 1280)]
)
def test_lds_block_size(mcpu):
    """Outside HSA, the program descriptor counts LDS in blocks.

    Where it encodes them in another size than the hardware's, test_diagnosis.py has the cases.
    """
    ir = """target triple = "amdgcn--"
        @lds = internal addrspace(3) global [20481 x i8] poison
        define amdgpu_kernel void @k() {
          store volatile i8 0, ptr addrspace(3) @lds
          ret void
        }"""
    resources = re.search(r"\.long\s+47180\n\s+\.long\s+(\d+)", run_llc(ir, mcpu).stdout)
    blocks = int(resources[1]) >> 15 & 0x1FF
    assert occupancy.ceil_div(20481, subtarget(mcpu).lds_block) == blocks
