"""Addresses as sums: a base pointer, a constant, and integer values times constants.

Invariant: a sum equals its value modulo 2**bits, the width at which addresses wrap. At that width
any add, multiply or shift distributes. Inside a narrower value that is later extended, only those
that promise not to overflow do, so each value is expanded under a reading that says which.

A node is a reading's letter followed by the value's name. The sum of a node does not depend on
what was asked before it.
"""

from functools import lru_cache
from typing import Final, final

from scheduler_core.ir.analysis.gep import displacement
from scheduler_core.ir.body import Body
from scheduler_core.ir.instructions import Instruction, Operand
from scheduler_core.ir.layout import CONSTANT, FLAT, GLOBAL, wrap_signed
from scheduler_core.ir.lexer import integer_literal
from scheduler_core.ir.types import INTEGER, POINTER

ADDRESS: Final = "p"
_WRAPPING: Final = "w"  # at least as wide as an address
_SIGNED: Final = "s"
_UNSIGNED: Final = "u"
_NON_NEGATIVE: Final = "n"  # signed and unsigned agree

# Longer sums come from hashes and the like, never from neighbouring accesses.
_MAX_TERMS: Final = 12
_SAME_ADDRESSES: Final = (FLAT, GLOBAL, CONSTANT)


@final
class Sum:
    """A linear sum of IR values. It never changes once built, so sums share their terms."""

    def __init__(self, constant: int, terms: dict[str, int]) -> None:
        self.constant = constant
        self.terms = terms  # node to scale


@final
class LinearSums:
    def __init__(self, body: Body, bits: int) -> None:
        self._body = body
        self._bits = bits
        self._sums: dict[str, Sum] = {}

    def address(self, pointer: str) -> Sum:
        """A pointer as a sum, of which exactly one term is an `ADDRESS` node: the base."""
        root = ADDRESS + pointer
        stack = [root]
        steps: dict[str, Sum] = {}  # one level deep, for nodes whose operands are on the stack
        while stack:
            node = stack[-1]
            if node in self._sums:
                stack.pop()
            elif node in steps:
                self._sums[node] = self._substitute(node, steps[node])
            elif (step := self._expand(node)) is None:
                self._sums[node] = _atom(node)
            else:
                steps[node] = step
                for operand in step.terms:
                    if operand not in steps:
                        stack.append(operand)
        return self._sums[root]

    def _substitute(self, node: str, step: Sum) -> Sum:
        constant = step.constant
        terms: dict[str, int] = {}
        for operand, scale in step.terms.items():
            inner = self._sums.get(operand)
            if inner is None:
                return _atom(node)  # unreachable code may define a value by itself
            constant += scale * inner.constant
            if scale == 1 and len(step.terms) == 1:
                terms = inner.terms
                break
            for atom, factor in inner.terms.items():
                total = wrap_signed(terms.pop(atom, 0) + scale * factor, self._bits)
                if total:
                    terms[atom] = total
        if len(terms) > _MAX_TERMS:
            return _atom(node)
        return Sum(wrap_signed(constant, self._bits), terms)

    def _expand(self, node: str) -> Sum | None:
        instruction = self._body.definition(node[1:])
        if instruction is None or not instruction.operands:
            return None
        reading = node[0]
        if reading == ADDRESS:
            return self._expand_pointer(instruction) if instruction.type.kind == POINTER else None
        if instruction.type.kind != INTEGER:
            return None
        if len(instruction.operands) == 1:
            return self._expand_cast(instruction, reading)
        return _expand_arithmetic(instruction, reading)

    def _expand_pointer(self, instruction: Instruction) -> Sum | None:
        source = instruction.operands[0]
        step = Sum(0, {ADDRESS + source.value: 1})
        if instruction.opcode == "bitcast":
            return step if source.type.kind == POINTER else None
        if instruction.opcode == "addrspacecast":
            keeps_address = (
                source.type.address_space in _SAME_ADDRESSES
                and instruction.type.address_space in _SAME_ADDRESSES
            )
            return step if keeps_address else None
        moved = displacement(instruction) if instruction.opcode == "getelementptr" else None
        if moved is None:
            return None
        step.constant = moved.constant
        for scale, index in moved.indices:
            _add(step, scale, index, _WRAPPING if index.type.bits >= self._bits else _SIGNED)
        return step

    def _expand_cast(self, cast: Instruction, reading: str) -> Sum | None:
        source = cast.operands[0]
        if cast.opcode not in ("zext", "sext", "trunc"):
            return None
        if reading == _WRAPPING and source.type.bits >= self._bits:
            inner = _WRAPPING
        elif cast.opcode == "zext":
            inner = _NON_NEGATIVE if "nneg" in cast.flags else _UNSIGNED
        elif cast.opcode == "sext" and reading != _UNSIGNED:
            inner = _NON_NEGATIVE if reading == _NON_NEGATIVE else _SIGNED
        elif cast.opcode == "trunc":
            inner = _operand_reading(cast, reading)
        else:
            inner = ""
        return _add(Sum(0, {}), 1, source, inner) if inner else None


@lru_cache(maxsize=4)  # the graph and the machine model ask about one function in turn
def sums_of(body: Body, bits: int) -> LinearSums:
    return LinearSums(body, bits)


def _expand_arithmetic(instruction: Instruction, reading: str) -> Sum | None:
    opcode = instruction.opcode
    left = instruction.operands[0]
    right = instruction.operands[1]
    if opcode == "or":
        # Without common bits there is no carry, so it is an add that cannot overflow.
        inner = reading if "disjoint" in instruction.flags else ""
    else:
        inner = _operand_reading(instruction, reading)
    if not inner:
        return None
    if opcode in ("add", "or", "sub"):
        return _add(_add(Sum(0, {}), 1, left, inner), -1 if opcode == "sub" else 1, right, inner)
    factor = _literal(right, inner)
    if opcode == "mul" and factor:
        return _add(Sum(0, {}), factor, left, inner)
    if opcode == "shl" and factor is not None and 0 <= factor < instruction.type.bits:
        return _add(Sum(0, {}), 1 << factor, left, inner)
    return None


def _operand_reading(instruction: Instruction, reading: str) -> str:
    """How to read the operands so that the result is exact; empty if it may overflow."""
    if reading == _WRAPPING:
        return reading
    if reading != _SIGNED and "nuw" in instruction.flags:
        # A difference can be small although its operands are not.
        return _UNSIGNED if instruction.opcode == "sub" else reading
    return _SIGNED if reading != _UNSIGNED and "nsw" in instruction.flags else ""


def _add(step: Sum, scale: int, operand: Operand, reading: str) -> Sum:
    literal = _literal(operand, reading)
    if literal is None:
        node = reading + operand.value
        step.terms[node] = step.terms.get(node, 0) + scale
    else:
        step.constant += scale * literal
    return step


def _literal(operand: Operand, reading: str) -> int | None:
    literal = integer_literal(operand.value)
    if literal is None:
        return None
    bits = max(operand.type.bits, 1)
    return literal % (1 << bits) if reading == _UNSIGNED else wrap_signed(literal, bits)


def _atom(node: str) -> Sum:
    # Where the reading makes no difference, take the signed one, so that equal values meet.
    if node.startswith((_WRAPPING, _NON_NEGATIVE)):
        node = _SIGNED + node[1:]
    return Sum(0, {node: 1})
