"""Spells vector operations on integers in the few whose laws the proof knows."""

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.final_code.proof.terms import FALSE, JOINED, Term
from scheduler_core.final_code.proof.vector_forms import VectorForm
from scheduler_core.final_code.proof.words import AND, OR, XOR, Words


def integer_result(words: Words, form: VectorForm, operands: vec[i64]) -> Term:
    """-1 for an operation that stays a name."""
    if len(operands) == 1:
        return _of_one(words, form.operation, operands[0])
    if len(operands) == 2:
        return _of_two(words, form.operation, operands[0], operands[1])
    if len(operands) == 3:
        return _of_three(words, form.operation, operands[0], operands[1], operands[2])
    return -1


def low_word(words: Words, form: VectorForm, operands: vec[i64]) -> Term:
    """The low word of a result of 64 bits, if the operands' high words play no part in it, or -1.

    A compiler that needs only this word leaves stale values in those.
    """
    terms = words.terms
    if not form.operation.startswith(("mad_", "lshl_", "add_u64", "sub_u64", "mul_u64")):
        return -1
    pair, lows = terms.name("pair"), operands[:]
    for at in range(len(lows)):
        if terms.head[lows[at]] == pair:
            lows[at] = terms.left[lows[at]]
    return terms.apply_to_all(terms.name(f"low word of {form.operation}"), lows)


def _of_one(words: Words, operation: str, a: Term) -> Term:
    if operation == "mov_b32" or operation == "mov_b16":
        return a
    if operation == "not_b32":
        return words.inverse(a)
    if operation == "bfrev_b32":
        return words.reversed(a)
    if operation.startswith("cvt_f32_ubyte"):
        return words.terms.apply(words.terms.name("from byte"), words.byte(a, int(operation[-1])))
    return -1


def _of_two(words: Words, operation: str, a: Term, b: Term) -> Term:
    if operation == "add_u32":
        return words.add(a, b)
    if operation == "and_b32":
        return words.bitwise(AND, a, b)
    if operation == "or_b32":
        return words.bitwise(OR, a, b)
    if operation == "xor_b32":
        return words.bitwise(XOR, a, b)
    if operation == "lshl_b32" or operation == "lshr_b32":
        return words.shift(a, b, operation == "lshl_b32")
    return -1


def _of_three(words: Words, operation: str, a: Term, b: Term, c: Term) -> Term:
    terms = words.terms
    if operation == "lshl_add_u32":
        return words.add(words.shift(a, b, True), c)
    if operation == "add_lshl_u32":
        return words.shift(words.add(a, b), c, True)
    if operation == "lshl_or_b32":
        return words.bitwise(OR, words.shift(a, b, True), c)
    if operation == "and_or_b32":
        return words.bitwise(OR, words.bitwise(AND, a, b), c)
    if operation == "or3_b32":
        return words.bitwise(OR, words.bitwise(OR, a, b), c)
    if operation == "perm_b32" and terms.is_constant(c):
        return _permuted(words, a, b, terms.left[c])
    if not (terms.flags[a] | terms.flags[b] | terms.flags[c]) & JOINED:
        return -1
    if operation == "bfi_b32" and terms.is_constant(a):
        return words.bitwise(OR, words.bitwise(AND, a, b), words.bitwise(AND, words.inverse(a), c))
    if operation == "alignbit_b32" and c == terms.constant(16):
        return words.join(16, words.part(b, 16, 1), words.part(a, 16, 0))
    if operation.startswith("bfe_") and terms.is_constant(b) and terms.is_constant(c):
        end = (terms.left[b] & 31) + (terms.left[c] & 31)
        if end <= 16:
            return terms.apply(terms.apply(terms.name(operation), words.part(a, 16, 0), b), c)
    return -1


def _permuted(words: Words, high: Term, low: Term, selectors: i64) -> Term:
    picked = vec[i64]([FALSE] * 4)
    for index in range(4):
        selector = selectors >> 8 * index & 255
        if selector < 8:
            picked[index] = words.byte(low if selector < 4 else high, selector & 3)
        elif selector < 12:  # it copies a sign
            return -1
        elif selector > 12:
            picked[index] = words.terms.constant(255)
    return words.from_bytes(picked[0], picked[1], picked[2], picked[3])
