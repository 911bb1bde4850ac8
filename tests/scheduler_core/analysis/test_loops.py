"""Loops against their definition, on random graphs."""

import random

from scheduler_core.analysis.loops import Loops
from scheduler_core.mir.function import Block


def random_graph(rng):
    blocks = [Block(number, 0, 0) for number in range(rng.randint(1, 12))]
    for source, block in enumerate(blocks):
        targets = {min(source + 1, len(blocks) - 1), rng.randrange(len(blocks))}
        for target in rng.sample(sorted(targets), len(targets)):
            block.successors.append(target)
            blocks[target].predecessors.append(source)
    return blocks


def reached(blocks, start, allowed):
    """The blocks that one or more edges lead to from `start`, through allowed ones only."""
    found, pending = set(), [start]
    while pending:
        new = (set(blocks[pending.pop()].successors) & allowed) - found
        found |= new
        pending += new
    return found


def loops_by_definition(blocks):
    """A loop is what lies on a cycle through a block, among its descendants in the search."""
    descendants = {}

    def visit(block):
        descendants[block] = {block}
        for each in blocks[block].successors:
            if each not in descendants:
                descendants[block] |= visit(each)
        return descendants[block]

    visit(0)
    loops = {
        header: {b for b in reached(blocks, header, below) if header in reached(blocks, b, below)}
        for header, below in descendants.items()
    }
    return {header: members for header, members in loops.items() if members}


def test_loops_are_those_of_the_definition():
    rng = random.Random(3)
    for _ in range(300):
        blocks = random_graph(rng)
        loops, expected = Loops(blocks), loops_by_definition(blocks)
        assert {header: set(members) for header, members in loops.blocks.items()} == expected
        for block in range(len(blocks)):
            around = [header for header, members in expected.items() if block in members]
            assert {h for h, members in loops.blocks.items() if block in members} == set(around)
            assert loops.depth[block] == len(around)
            assert loops.header[block] == min(around, key=lambda h: len(expected[h]), default=-1)
