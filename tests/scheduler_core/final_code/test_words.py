"""The proof's laws of arithmetic, against Python's own on sample values."""

from collections import defaultdict
from random import Random

import pytest

from scheduler_core.final_code.proof.terms import Terms
from scheduler_core.final_code.proof.words import AND, OR, XOR, Words

WORD = 0xFFFFFFFF
CONSTANTS = [0, 1, 2, 3, 4, 8, 16, 24, 0x30, 0xFF, 0x100, 0xFFFF, 0x10000, 0xFFFF0000, WORD]
SAMPLES = 24


def operations(words):
    """Each operation on terms, beside the same on numbers."""
    return [
        (words.add, lambda a, b: a + b),
        (lambda a, b: words.bitwise(AND, a, b), lambda a, b: a & b),
        (lambda a, b: words.bitwise(OR, a, b), lambda a, b: a | b),
        (lambda a, b: words.bitwise(XOR, a, b), lambda a, b: a ^ b),
        (lambda a, b: words.shift(a, b, True), lambda a, b: a << b % 32),
        (lambda a, b: words.shift(a, b, False), lambda a, b: a >> b % 32),
        (
            lambda a, b: words.join(16, words.part(a, 16, 1), words.part(b, 16, 0)),
            lambda a, b: a >> 16 | b << 16,
        ),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_expressions_that_become_one_term_have_the_same_values(seed):
    random, terms = Random(seed), Terms(1 << 30)
    known = operations(Words(terms))
    constants = [(terms.constant(each), (each,) * SAMPLES) for each in CONSTANTS]
    unknowns = [
        (terms.name(name), (0, WORD, *(random.getrandbits(32) for _ in range(SAMPLES - 2))))
        for name in "xy"
    ]
    values, spellings = dict(constants + unknowns), defaultdict(set)
    for _ in range(60):
        made = unknowns.copy()
        for _ in range(8):
            one = random.choice(made[-2:])
            other = random.choice(constants if random.random() < 0.7 else made)
            results = [
                (on_terms(one[0], other[0]), tuple(map(on_numbers, one[1], other[1])))
                for on_terms, on_numbers in known
            ]
            results = [(term, tuple(each & WORD for each in numbers)) for term, numbers in results]
            for kind, (term, numbers) in enumerate(results):
                assert values.setdefault(term, numbers) == numbers
                spellings[term].add(kind)
            made.append(random.choice(results))
    assert sum(len(kinds) > 1 for kinds in spellings.values()) > 50
