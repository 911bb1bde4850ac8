"""The check's own rules about opcodes. They go by names and operands, not by the scheduler's flags.

Each list holds what is known to be safe, so an opcode that nobody thought of is refused.
"""

import re
from typing import Final

from scheduler_core.mir.function import DEF, Function
from scheduler_core.support.kinds import InstructionId
from scheduler_core.target.instructions import BOUNDARY, CONVERGENT

_VECTOR_OPERATIONS: Final = re.compile(
    r"(ADD|SUB)(3|C|B|BREV|REV)?|MUL|(MAD|FMA)(AK|MK)?|F?MAC|DIV|DOT[248]C?|M?Q?SAD|LERP"
    r"|AND|X?OR3?|XNOR|XAD|NOT|BITOP3|BF(E|I|M|REV)|M?BCNT|FFB[HL]|ALIGN(BIT|BYTE)|PERM|PACK"
    r"|(LSH[LR]|ASHR)(REV)?|(MIN|MAX)(IMUM)?3?|MINMAX|MAXMIN|MED3|CMP|CNDMASK|MOV|ACCVGPR|CVT"
    r"|CEIL|FLOOR|TRUNC|RNDNE|FRACT|FREXP|LDEXP|EXP|LOG|RCP|RSQ|SQRT|SIN|COS|TANH"
)
_SCALAR_OPERATIONS: Final = re.compile(r"MOVK?|MUL|BREV|BFM|SEXT|PACK|FF[01]|FLBIT")
_MEMORIES: Final = ("GLOBAL", "FLAT", "SCRATCH", "BUFFER", "TBUFFER", "IMAGE")
_LDS_OPERATIONS: Final = re.compile(
    r"(READ|WRITE|WRXCHG)(2|2ST64)?|CMPST(ORE)?|ADD|SUB|MIN|MAX|AND|X?OR|INC|DEC"
)
_ACROSS_LANES: Final = re.compile(r"DPP8?|TR\d*|INDIRECT|GS|SRC2")
_CARRY_READERS: Final = re.compile(r"V_(ADDC|SUBB|SUBBREV)_U32_e64|V_CNDMASK_B32_e64")
_WAVE_MODES: Final = re.compile(r"STRICT_W|SET_INACTIVE|WHOLE_WAVE|GPR_IDX_ON")


def is_pinned(function: Function, instruction: InstructionId) -> bool:
    """A COPY names no EXEC and yet obeys it, and the program counter names no register at all."""
    if function.flags[instruction] & BOUNDARY or function.opcodes[instruction].name.startswith(
        "S_GETPC"
    ):
        return True
    for operand in range(
        function.first_operand[instruction], function.first_operand[instruction + 1]
    ):
        register = function.register[operand]
        writes = register < 0 and function.role[operand] & DEF != 0
        if writes and function.physical[~register].name.startswith("exec"):
            return True
    return False


def is_arithmetic(opcode: str) -> bool:
    """Whether it does nothing but compute each thread's results from that thread's operands."""
    unit, operation, modifiers = _words(opcode)
    if modifiers is None or (operation == "CVT" and modifiers[0].startswith("SCALE")):
        return False
    if unit == "S":
        return _SCALAR_OPERATIONS.fullmatch(operation) is not None
    is_vector = unit in ("V", "AV") and _VECTOR_OPERATIONS.fullmatch(operation) is not None
    return is_vector or opcode == "COPY"


def sees_only_active_threads(function: Function, instruction: InstructionId) -> bool:
    """Whether nothing depends on what its vector operands hold for a thread that EXEC masks."""
    opcode = function.opcodes[instruction].name
    if opcode == "INLINEASM":
        return function.flags[instruction] & CONVERGENT == 0
    unit, operation, modifiers = _words(opcode)
    if modifiers is None or instruction in function.bundle_members:
        return False
    if unit in _MEMORIES and operation == "SAMPLE":
        return modifiers[0] in ("L", "LZ")  # the others take derivatives across a quad
    if unit in _MEMORIES:
        return operation in ("LOAD", "STORE", "ATOMIC")
    if unit == "DS":
        return _LDS_OPERATIONS.fullmatch(operation) is not None
    return is_arithmetic(opcode) or opcode in ("S_NOP", "S_ENDPGM")


def takes_carry(opcode: str) -> bool:
    """Whether its last source is a lane mask, of which each thread reads its own bit."""
    return _CARRY_READERS.fullmatch(opcode) is not None


def sets_wave_mode(opcode: str) -> bool:
    """Whether code around it runs for other threads, or on other registers, than it shows."""
    return _WAVE_MODES.search(opcode) is not None


def _words(opcode: str) -> tuple[str, str, list[str] | None]:
    """The unit, the operation and the modifiers; None for the last if one reaches across lanes."""
    unit, operation, *modifiers = [*opcode.upper().replace("V_PK_", "V_").split("_"), "", ""]
    if any(_ACROSS_LANES.fullmatch(word) for word in modifiers):
        return unit, operation, None
    return unit, operation, modifiers
