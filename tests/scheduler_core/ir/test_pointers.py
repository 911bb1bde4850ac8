import itertools
import re
from random import Random

import pytest

from scheduler_core.analysis.hints.analysis import HintAnalysis
from scheduler_core.errors import InputError
from scheduler_core.ir.analysis import objects
from scheduler_core.ir.analysis.pointers import NO_TERMS, PointerFacts
from scheduler_core.ir.module import IrModule
from scheduler_core.mir.module import split_module
from scheduler_core.options import HintThresholds
from tests.support.llc import CASES, lower

KERNEL = """
%pair = type { i32, [4 x i64] }
@lds = addrspace(3) global %pair poison
@launch.a = external addrspace(3) global [0 x i8]
@launch.b = external addrspace(3) global [0 x i32]
@table = addrspace(1) constant [4 x i32] zeroinitializer
@other.name = alias i32, ptr addrspace(1) @table
define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i32 %i) {
  %segment = call ptr addrspace(4) @llvm.amdgcn.kernarg.segment.ptr()
  %slot = getelementptr i8, ptr addrspace(4) %segment, i64 8
  %words = load <2 x i64>, ptr addrspace(4) %slot, align 8, !invariant.load !0
  %word = extractelement <2 x i64> %words, i32 1
  %argument = inttoptr i64 %word to ptr addrspace(1)
  %loaded = load ptr addrspace(1), ptr addrspace(1) %out
  %stack = alloca [4 x i32], align 4, addrspace(5)
  %"flat stack" = addrspacecast ptr addrspace(5) %stack to ptr
  %resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %in, i16 0)
  %wide = sext i32 %i to i64
  %at = getelementptr float, ptr addrspace(1) %out, i64 %wide
  %next = add nsw i32 %i, 3
  %0 = getelementptr float, ptr addrspace(1) %out, i32 %next
  %wrapping = add i32 %i, 3
  %far = getelementptr float, ptr addrspace(1) %out, i32 %wrapping
  br label %loop
loop:
  %moving = phi ptr addrspace(1) [ %in, %entry ], [ %moved, %loop ], [ poison, %flow ]
  %moved = getelementptr i8, ptr addrspace(1) %moving, i64 16
  %either = select i1 true, ptr addrspace(1) %moved, ptr addrspace(1) %out
  br label %loop
dead:
  %self = getelementptr i8, ptr addrspace(1) %self, i64 1
  ret void
}
"""


def facts(ir):
    module = IrModule(ir)
    return PointerFacts(module, module.definitions()[0])


def distance(first, second):
    same = (first.base, first.terms) == (second.base, second.terms)
    return second.offset - first.offset if same else None


def test_an_index_is_split_only_if_it_cannot_overflow():
    describe = facts(KERNEL).describe
    assert distance(describe("%ir.at"), describe("%ir.0")) == 12
    assert distance(describe("%ir.at"), describe("%ir.far")) is None
    assert distance(describe("%ir.moving"), describe("%ir.moved")) == 16


def test_constant_expressions():
    describe = facts(KERNEL).describe
    field = describe(
        "`ptr addrspace(3) getelementptr inbounds nuw (%pair, ptr addrspace(3) @lds,"
        " i32 0, i32 1, i32 2)`"
    )
    assert (distance(describe("@lds"), field), field.terms) == (24, NO_TERMS)


@pytest.mark.parametrize(
    ("reference", "space", "kinds"),
    [
        ("%ir.moved", 1, [objects.NOALIAS_ARGUMENT]),
        ("%ir.either", 1, [objects.ARGUMENT, objects.NOALIAS_ARGUMENT]),
        ("%ir.argument", 1, [objects.ARGUMENT]),
        ("%ir.loaded", 1, [objects.OTHER]),
        ("%ir.slot", 4, [objects.OTHER]),
        ('%ir."flat stack"', 0, [objects.ALLOCA]),
        ("%ir.resource", 8, [objects.NOALIAS_ARGUMENT]),
        ("@other.name", 1, [objects.GLOBAL_VARIABLE]),
        ("`ptr addrspace(3) null`", 3, [objects.OTHER]),
        ("%ir.self", 1, [objects.OTHER]),
    ],
)
def test_underlying_objects(reference, space, kinds):
    pointer = facts(KERNEL).describe(reference)
    assert sorted(target.kind for target in pointer.objects) == kinds
    assert pointer.address_space == space


def test_launch_time_lds_variables_are_one_object():
    describe = facts(KERNEL).describe
    a, b, static = (describe(name).objects[0].id for name in ("@launch.a", "@launch.b", "@lds"))
    assert a == b != static


@pytest.mark.parametrize("reference", ["%ir.none", "%ir.wide", "@k", "`ptr poison`", "``", ""])
def test_nothing_is_claimed_of_what_is_no_known_pointer(reference):
    assert facts(KERNEL).describe(reference) is None


def test_a_chain_longer_than_pythons_stack():
    steps = "".join(f"%p{n + 1} = getelementptr i32, ptr %p{n}, i32 1\n" for n in range(5000))
    describe = facts(f"define void @f(ptr %p0) {{\n{steps}ret void\n}}").describe
    assert distance(describe("%ir.p5000"), describe("%ir.p0")) == -20000


@pytest.mark.parametrize("case", ["roundtrip_drift.ll", "lds_and_waves.ll"])
def test_every_pointer_in_llcs_memory_operands_is_known(case):
    mir = split_module(lower((CASES / case).read_text(), "gfx90a"))
    module = IrModule(mir.ir_text())
    for document in mir.documents:
        describe = PointerFacts(module, module.function(document.name)).describe
        operands = re.findall(r"(?:from|into) (`.*?`|[%@][\w.]+).*?addrspace (\d)\)", document.text)
        assert operands
        for reference, space in operands:
            assert describe(reference).address_space == int(space)


def test_damaged_text_is_refused_or_read_without_a_crash():
    random = Random(0)
    references = [f"%ir.{name}" for name in re.findall(r"%(\w+) =", KERNEL)] + ["@other.name"]
    read = 0
    for _ in range(400):
        text = KERNEL
        for _ in range(3):
            cut = random.randrange(len(text))
            text = text[:cut] + random.choice(' ,()"<[%\n') + text[cut + random.randrange(12) :]
        try:
            module = IrModule(text)
        except InputError:
            continue
        for function in module.definitions():
            describe = PointerFacts(module, function).describe
            read += sum(describe(reference) is not None for reference in references)
            HintAnalysis(module, "gfx900", HintThresholds(), {}).hints(function.name)
    assert read > 2000


def signed(value, bits):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def evaluate(opcode, flags, bits, operands):
    """One integer instruction by the language reference. Values are unsigned; None is poison."""
    (left, width), (right, _) = operands[0], operands[-1]
    if left is None or right is None:
        return None
    function = {
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul": lambda a, b: a * b,
        "shl": lambda a, _: a << right,
        "or": lambda a, b: a | b,
    }.get(opcode, lambda a, _: a)
    exact_unsigned = function(left, right)
    exact_signed = function(signed(left, width), signed(right, width))
    result = (exact_signed if opcode == "sext" else exact_unsigned) % (1 << bits)
    broken = {
        "nuw": result != exact_unsigned,
        "nsw": signed(result, bits) != exact_signed,
        "disjoint": left & right,
        "nneg": signed(left, width) < 0,
    }
    return None if any(broken[flag] for flag in flags) else result


def random_instruction(random, widths):
    """Narrow integers, so that overflows are common."""
    source = random.choice(list(widths)[-6:])
    bits = widths[source]
    overflow = random.choice([[], ["nuw"], ["nsw"], ["nuw", "nsw"]])
    if random.random() < 0.35:
        target = random.choice([width for width in (4, 6, 32, 64) if width != bits])
        extension = random.choice([("sext", []), ("zext", []), ("zext", ["nneg"])])
        return *(("trunc", overflow) if target < bits else extension), target, [source]
    opcode = random.choice(["add", "add", "sub", "mul", "shl", "or"])
    others = [name for name in widths if widths[name] == bits]
    right = random.randrange(3) if opcode == "shl" else random.choice([1, 2, -1, -8, others[0]])
    flags = random.choice([[], ["disjoint"]]) if opcode == "or" else overflow
    return opcode, flags, bits, [source, right]


@pytest.mark.parametrize(("space", "address_bits"), [(1, 64), (3, 32)])
def test_claimed_distances_hold_for_every_input(space, address_bits):
    random = Random(space)
    claims = 0
    for _ in range(150):
        widths, program, text = {"%x": 4}, {}, ""
        for name in (f"%v{number}" for number in range(14)):
            opcode, flags, bits, operands = program[name] = random_instruction(random, widths)
            rest = f", {operands[1]}" if operands[1:] else f" to i{bits}"
            text += (
                f"{name} = {opcode} {' '.join(flags)} i{widths[operands[0]]} {operands[0]}{rest}\n"
            )
            widths[name] = bits
        for name, bits in widths.items():
            text += f"{name}.p = getelementptr i16, ptr addrspace({space}) %p, i{bits} {name}\n"
        header = f"define void @f(ptr addrspace({space}) %p, i4 %x) {{\n"
        describe = facts(f"{header}{text}ret void\n}}").describe
        pairs = itertools.combinations(widths, 2)
        claimed = {
            (a, b): distance(*(describe(f"%ir.{v[1:]}.p") for v in (a, b))) for a, b in pairs
        }

        for x in range(16):
            values = {"%x": x}
            for name, (opcode, flags, bits, operands) in program.items():
                inputs = [
                    (values[v], widths[v]) if v in widths else (v % (1 << bits), bits)
                    for v in operands
                ]
                values[name] = evaluate(opcode, flags, bits, inputs)
            for (a, b), claim in claimed.items():
                if claim is not None and values[a] is not None and values[b] is not None:
                    real = 2 * (signed(values[b], widths[b]) - signed(values[a], widths[a]))
                    assert signed(real, address_bits) == claim, f"{a}, {b} at {x}:\n{text}"
                    claims += 1
    assert claims > 5000
