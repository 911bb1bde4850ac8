"""A step is what the executor does at once. An instruction becomes none, one or several."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.execution.operands import ZERO, Operand

_WIDEST_ACCESS: Final = 16  # words

# Actions. Each has its own use of `code`.
FORGET: Final = 0
VECTOR: Final = 1
VECTOR_WIDE: Final = 2
VECTOR_CARRY: Final = 3
VECTOR_COMPARE: Final = 4
VECTOR_SELECT: Final = 5
INSERT_FIELD: Final = 6  # `b` is the first bit, and `c` the width
READ_LANE: Final = 7
READ_FIRST_LANE: Final = 8
WRITE_LANE: Final = 9
SHUFFLE: Final = 10  # each lane takes `a` from another
FIRST_SCALAR: Final = 11
SCALAR: Final = 11
SCALAR_WIDE: Final = 12
SCALAR_BITS: Final = 13
SCALAR_CARRY: Final = 14
SCALAR_COMPARE: Final = 15
SCALAR_SELECT: Final = 16
SAVE_EXEC: Final = 17
FIRST_ACCESS: Final = 18
SCALAR_ACCESS: Final = 18
LDS_ACCESS: Final = 19
GLOBAL_ACCESS: Final = 20  # flat ones too
SCRATCH_ACCESS: Final = 21
BUFFER_ACCESS: Final = 22
OPAQUE_ACCESS: Final = 23  # its addresses are not followed, as an image's
BARRIER: Final = 24  # It counts as an access, since it changes what LDS holds for a wave.

# The code of a comparison: the outcomes that make it true, and how it reads its operands.
LESS: Final = 1
EQUAL: Final = 2
GREATER: Final = 4
OUTCOMES: Final = 7
SIGNED: Final = 8
WIDE: Final = 16
FLOAT: Final = 32
OPAQUE: Final = 64
OF_DOUBLES: Final = 7  # These are opaque, and have their outcomes from this bit on.

# The code of an access.
READS: Final = 1
WRITES: Final = 2
ATOMIC: Final = READS | WRITES

# The code of a shuffle: how a lane finds the one that it reads.
BY_TABLE: Final = 0
BY_ADDRESS: Final = 1  # as `ds_bpermute` does, from `b`
BY_SELECTORS: Final = 2  # as `v_permlane16` does, from `b` and `c`


@final
class Step:
    def __init__(
        self,
        action: i64,
        code: i64,
        result: Operand,
        a: Operand = ZERO,
        b: Operand = ZERO,
        c: Operand = ZERO,
    ) -> None:
        self.action = action
        self.code = code
        self.result = result
        self.a = a  # of an access: the lanes' addresses
        self.b = b  # its scalar base
        self.c = c  # its scalar offset
        self.extra = ZERO  # a carry or SCC that it writes, or the data that it stores
        self.position: i64 = 0  # of its instruction
        self.size: i64 = 0  # of an access, in bytes for each lane
        self.offset: i64 = 0
        self.second_offset: i64 = -1  # of an access to two places in LDS
        self.second_data = ZERO  # that such an access stores
        self.writes_lds = False  # of a load that goes straight there
        self.table: list[int] = []  # of a shuffle: the lane that each reads, or -1 for a zero
        self.is_signed = False  # of a load of less than a word
        self.is_plain_load = False  # it gives just the bytes that were there at the launch
        self.gap: i64 = -1  # of a comparison in a loop: the register for its operands' difference


def word_source(position: i64, word: i64) -> i64:
    """A number for one word of what the instruction at this position loads or stores."""
    return position * _WIDEST_ACCESS + word
