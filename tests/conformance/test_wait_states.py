"""The check's wait states against llc's: its padding is enough, and one less is too little."""

import re
from random import Random

import pytest

from scheduler_core.final_code.assembly_file import AssemblyFile
from scheduler_core.final_code.code import Code
from scheduler_core.final_code.hazards import broken_clause, first_hazard
from scheduler_core.target.processors import subtarget
from tests.support.llc import run_llc

# Each makes the float %out of the float %in. %n is a scalar, and %p a pointer.
AS_INTEGER, AS_FLOAT = "%i = bitcast float %in to i32\n", "\n%out = bitcast i32 %j to float"
STEPS = {
    "": [
        "%out = fmul float %in, 3.0",
        "%out = call float @llvm.amdgcn.exp2.f32(float %in)",
        "%out = fdiv float 1.5, %in",
        "%c = fcmp olt float %in, 2.0\n%out = select i1 %c, float %in, float 7.0",
        AS_INTEGER + "%j = call i32 @llvm.amdgcn.readlane.i32(i32 %i, i32 %n)" + AS_FLOAT,
        AS_INTEGER + "%l = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %i)\n"
        "%j = call i32 @llvm.amdgcn.readlane.i32(i32 %i, i32 %l)" + AS_FLOAT,
        AS_INTEGER + "%j = call i32 @llvm.amdgcn.update.dpp.i32"
        "(i32 poison, i32 %i, i32 273, i32 15, i32 15, i1 true)" + AS_FLOAT,
        AS_INTEGER + "%l = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %i)\n"
        "%out = call float @llvm.amdgcn.raw.ptr.buffer.load.f32"
        "(ptr addrspace(8) %r, i32 %id, i32 %l, i32 0)",
        "%v = insertelement <4 x float> zeroinitializer, float %in, i32 0\n"
        "store volatile <4 x float> %v, ptr addrspace(3) null\n%out = fadd float %in, 1.0",
        "%v = insertelement <4 x float> zeroinitializer, float %in, i32 0\n"
        "store <4 x float> %v, ptr addrspace(1) %p\n%out = fadd float %in, 1.0",
    ],
    "gfx90a gfx942 gfx950": [
        "%h = bitcast float %in to <2 x half>\n"
        "%out = call float @llvm.amdgcn.fdot2(<2 x half> %h, <2 x half> %h, float %in, i1 false)"
    ],
    "gfx950": [
        AS_INTEGER + "%s = call {i32, i32} @llvm.amdgcn.permlane32.swap"
        "(i32 %i, i32 %id, i1 false, i1 false)\n%j = extractvalue {i32, i32} %s, 0" + AS_FLOAT
    ],
}
# The name, the factors' type and the accumulator's.
MATRIX_OPERATIONS = {
    "gfx908 gfx90a gfx942 gfx950": [
        ("f32.4x4x1f32", "float", "<4 x float>"),
        ("f32.16x16x4f32", "float", "<4 x float>"),
        ("f32.32x32x2f32", "float", "<16 x float>"),
        ("f32.4x4x4f16", "<4 x half>", "<4 x float>"),
        ("f32.16x16x16f16", "<4 x half>", "<4 x float>"),
        ("f32.32x32x8f16", "<4 x half>", "<16 x float>"),
    ],
    "gfx90a gfx942 gfx950": [("f64.16x16x4f64", "double", "<4 x double>")],
    "gfx942 gfx950": [("f32.32x32x16.fp8.fp8", "i64", "<16 x float>")],
    "gfx950": [("f32.32x32x16.f16", "<8 x half>", "<16 x float>")],
}
WORDS = {"float": 1, "double": 2, "i64": 2, "<4 x half>": 2, "<8 x half>": 4}
WORDS |= {"<4 x float>": 4, "<4 x double>": 8, "<16 x float>": 16}
# llc also pads between a load and DPP, for which the manuals ask only after arithmetic.
AFTER_A_LOAD = re.compile(r".*\n\t\w+_dpp")
KERNEL = """
define amdgpu_kernel void @k{number}(ptr addrspace(1) %base, ptr addrspace(8) %r, i32 %n) #0 {{
%id = call i32 @llvm.amdgcn.workitem.id.x()
%p = getelementptr <4 x float>, ptr addrspace(1) %base, i32 %id
%x0 = load float, ptr addrspace(1) %p
{body}
store float %x{steps}, ptr addrspace(1) %p
ret void
}}
"""


def matrix_step(name, factor, accumulator):
    def filled(result, kind):
        words = f"<{WORDS[kind]} x float>"
        start = f"%w{result} = insertelement {words} zeroinitializer, float %in, i32 0\n"
        return f"{start}%{result} = bitcast {words} %w{result} to {kind}\n"

    def call(result, addend):
        operands = f"{factor} %a, {factor} %a, {accumulator} %{addend}, i32 0, i32 0, i32 0"
        return f"%{result} = call {accumulator} @llvm.amdgcn.mfma.{name}({operands})\n"

    words = f"<{WORDS[accumulator]} x float>"
    end = f"%f = bitcast {accumulator} %e to {words}\n%out = extractelement {words} %f, i32 0"
    return filled("a", factor) + filled("c", accumulator) + call("d", "c") + call("e", "d") + end


def random_module(mcpu, random):
    steps = [each for gpus, some in STEPS.items() if mcpu in gpus or not gpus for each in some]
    matrices = [each for gpus, some in MATRIX_OPERATIONS.items() if mcpu in gpus for each in some]
    steps += [matrix_step(*each) for each in matrices]

    def numbered(step, at):
        step = step.replace("%in", f"%x{at}").replace("%out", f"%x{at + 1}")
        return re.sub(r"%(w?[a-fh-jlsv])\b", rf"%\1.{at}", step)

    kernels = (
        "\n".join(numbered(step, at) for at, step in enumerate(random.choices(steps, k=8)))
        for _ in range(25)
    )
    text = "".join(KERNEL.format(number=n, body=each, steps=8) for n, each in enumerate(kernels))
    return text + 'attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }\n'


def has_hazard(function, mcpu):
    code = Code(function, subtarget(mcpu))
    return first_hazard(code) or broken_clause(code)


def assert_exactly_padded(assembly, mcpu):
    functions = AssemblyFile(assembly, mcpu).texts
    shortened = 0
    for function in functions.values():
        assert has_hazard(function, mcpu) is None
        for nop in re.finditer(r"\ts_nop (\d+)\n(?!\ts_nop)", function):
            if (
                AFTER_A_LOAD.match(function, nop.start())
                and "vmcnt" in function[: nop.start()][-25:]
            ):
                continue
            fewer = f"\ts_nop {int(nop[1]) - 1}\n" if nop[1] != "0" else ""
            edited = function[: nop.start()] + fewer + function[nop.end() :]
            assert has_hazard(edited, mcpu), function[nop.start() - 300 : nop.end() + 100]
            shortened += 1
    assert shortened > 50


@pytest.mark.parametrize("mcpu", ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"])
def test_llc_pads_with_exactly_the_wait_states_that_the_check_asks_for(mcpu):
    assert_exactly_padded(run_llc(random_module(mcpu, Random(1)), mcpu).stdout, mcpu)


def sliding_chain(number, opcode, factor_words, random):
    """MIR in which each MFMA adds to a recent result, and writes near it."""

    def registers(first, count):
        return "$" + "_".join(f"vgpr{each}" for each in range(first, first + count))

    factor, results, lines = registers(0, factor_words), [16], []
    for _ in range(10):
        addend = registers(random.choice([results[-1], *results[-3:]]), 4)
        results.append(random.randrange(12, 22, 2))
        operands = f"{factor}, {factor}, {addend}, 0, 0, 0, implicit $mode, implicit $exec"
        lines.append(f"    {registers(results[-1], 4)} = {opcode}_vgprcd_e64 {operands}\n")
    return f"---\nname: k{number}\nbody: |\n  bb.0:\n{''.join(lines)}    S_ENDPGM 0\n...\n"


@pytest.mark.parametrize(
    ("mcpu", "opcode", "factor_words"),
    [
        ("gfx90a", "V_MFMA_F32_16X16X16F16", 2),
        ("gfx942", "V_MFMA_F32_16X16X16F16", 2),
        ("gfx942", "V_MFMA_F32_16X16X4F32", 1),
        ("gfx950", "V_MFMA_F32_16X16X32_BF16", 4),
    ],
)
def test_an_accumulator_may_slide_through_the_registers(mcpu, opcode, factor_words):
    random = Random(2)
    chains = "".join(sliding_chain(each, opcode, factor_words, random) for each in range(60))
    padded = run_llc(chains, mcpu, "-x=mir", "-start-before=post-RA-hazard-rec")
    assert_exactly_padded(padded.stdout, mcpu)


RDNA = """
define amdgpu_kernel void @k(ptr addrspace(1) %p, <16 x half> %a) {
%x = load volatile float, ptr addrspace(1) %p
%e = call float @llvm.amdgcn.exp2.f32(float %x)
%f = fmul float %e, %x
store volatile float %f, ptr addrspace(1) %p
%c = load volatile <8 x float>, ptr addrspace(1) %p
%k = load volatile <8 x float>, ptr addrspace(1) %p
%d = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<16 x half> %a, <16 x half> %a, <8 x float> %c)
call void @llvm.amdgcn.sched.barrier(i32 0)
%b = bitcast <8 x float> %d to <16 x half>
%g = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<16 x half> %b, <16 x half> %b, <8 x float> %k)
store <8 x float> %g, ptr addrspace(1) %p
ret void
}
"""  # noqa: E501


@pytest.mark.parametrize("separator", ["s_waitcnt_depctr", "v_nop"])
def test_rdna_needs_what_llc_puts_between_two_instructions(separator):
    assembly = run_llc(RDNA, "gfx1100").stdout
    assert has_hazard(assembly, "gfx1100") is None
    assert "too closely" in has_hazard(re.sub(rf"\t{separator}.*\n", "", assembly), "gfx1100")
