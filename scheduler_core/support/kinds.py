"""The kinds of 64-bit integer. They are plain aliases, so compiled code pays nothing for them."""

from mypy_extensions import i64

InstructionId = i64  # within a function, in input order
OperandId = i64  # a register operand, within a function
RegisterId = i64  # a virtual register; ~index for a physical one
NodeId = i64  # an instruction within its region's graph
ValueId = i64  # what one def leaves in one piece of a register, within a region
Position = i64  # a place in an order
LaneMask = i64  # two bits for each 32-bit register, as in LLVM's LaneBitmask
Pressure = i64  # all three register files, packed as `analysis.pressure` describes
