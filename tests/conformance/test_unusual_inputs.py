"""Inputs that llc compiles, and that no kernel of ordinary HIP or OpenCL looks like."""

import re

import pytest

from tests.support.cli import rows_by_name, submit
from tests.support.llc import CASES, remarks, run_llc

WRITTEN = CASES / "written"
TRIPLE = 'target triple = "amdgcn-amd-amdhsa"\n'
# On each side of the counts at which gfx7, gfx8 and gfx9 lose a wave.
HIGHEST_SGPRS = (41, 46, 48, 73, 75, 76, 80, 83, 84, 95)


def clobbering(name, registers, convention="amdgpu_kernel"):
    constraints = ",".join(f"~{{{register}}}" for register in registers)
    body = f'  call void asm sideeffect "", "{constraints}"()\n  ret void\n'
    return f"define {convention} void @{name}() noinline {{\n{body}}}\n"


@pytest.mark.parametrize("mcpu", ["gfx700", "gfx803", "gfx900", "gfx942", "gfx1100"])
def test_the_sgprs_that_assembly_names_count_as_in_llc(mcpu, tmp_path):
    text = TRIPLE + clobbering("callee", ["s95"], convention="")
    text += "define amdgpu_kernel void @caller() {\n  call void @callee()\n  ret void\n}\n"
    for highest in HIGHEST_SGPRS:
        text += clobbering(f"s{highest}", [f"s{highest}"])
        text += clobbering(f"s{highest}_vcc", [f"s{highest}", "vcc"])
    (tmp_path / "k.ll").write_text(text)
    rows = rows_by_name(submit(tmp_path / "k.ll", "--mcpu", mcpu))
    kernels = {name: row for name, row in rows.items() if row["kernel"]}
    said = remarks(text, mcpu)
    assert {
        name: (row["occupancy"]["achieved"], row["fixed_registers"]["sgpr"])
        for name, row in kernels.items()
    } == {name: (said[name]["Occupancy"], said[name]["TotalSGPRs"]) for name in kernels}
    assert rows["caller"]["fixed_registers"]["callee"] == "callee"


@pytest.mark.parametrize("route", ["plugin", "mir"])
def test_a_wave_that_ends_within_a_block_has_its_figures(route):
    path = WRITTEN / "early_end.ll"
    (row,) = submit(path, "--verify", "--route", route)["functions"]
    said = remarks(path.read_text(), "gfx1100")["checked"]
    assert (row["llvm"]["vgpr"], row["llvm"]["sgpr"]) == (said["VGPRs"], said["TotalSGPRs"])
    if route == "plugin":  # llc's verifier rejects such a block, so llc cannot read it as MIR.
        assert row["final"]["occupancy"] == said["Occupancy"]
        assert [each["reason"] for each in row["withheld"]] == ["verifier-fails"]


@pytest.mark.parametrize(("name", "mcpu"), [("no_dashes", "gfx900"), ("zero_waves", "gfx908")])
def test_mir_without_ir_has_the_vgprs_that_llc_allocates(name, mcpu):
    """For an entry function without a kernel's IR, llc's comments and remarks all say 0."""
    path = WRITTEN / f"{name}.mir"
    assembly = run_llc(path.read_text(), mcpu, "-x=mir", "-start-before=machine-scheduler").stdout
    vgprs = int(re.search(r"\.num_vgpr, (\d+)", assembly)[1])
    (row,) = submit(path, "--mcpu", mcpu, "--verify")["functions"]
    assert row["llvm"]["vgpr"] == row["final"]["vgpr"] == vgprs > 0
    assert row["llvm"].get("occupancy") != 0
