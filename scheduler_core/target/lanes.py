"""The opcodes that are known to keep to one lane of the wave.

LLVM's tables cannot say this: they leave `isConvergent` off interpolation, implicit derivatives,
scaled conversions and the newer permutes. An opcode that is not listed may read any lane.
"""

import re
from typing import Final

_VECTOR_ALU: Final = (
    "ADD ADD3 ADDC SUB SUBB SUBBREV SUBREV MUL MAD MADAK MADMK MAC FMA FMAAK FMAMK FMAC DIV "
    "AND OR OR3 XOR XOR3 XNOR XAD NOT BITOP3 BFE BFI BFM BFREV BCNT MBCNT FFBH FFBL "
    "ALIGNBIT ALIGNBYTE PERM PACK LSHL LSHLREV LSHR LSHRREV ASHR ASHRREV "
    "MIN MIN3 MINIMUM MINIMUM3 MINMAX MAX MAX3 MAXIMUM MAXIMUM3 MAXMIN MED3 CMP CNDMASK MOV "
    "CVT CEIL FLOOR TRUNC RNDNE FRACT FREXP LDEXP EXP LOG RCP RSQ SQRT SIN COS TANH "
    "SAD MSAD QSAD MQSAD LERP DOT2 DOT2C DOT4 DOT4C DOT8 DOT8C ACCVGPR"
)
_SCALAR_ALU: Final = "MOV MOVK MUL BREV BFM SEXT PACK FF0 FF1 FLBIT"
_ARITHMETIC: Final = re.compile(
    rf"COPY$|A?V_(?:PK_)?(?:{_VECTOR_ALU.replace(' ', '|')})_"
    rf"|S_(?:{_SCALAR_ALU.replace(' ', '|')})_"
)
_OTHER_READERS: Final = re.compile(
    r"(?:GLOBAL|FLAT|SCRATCH|T?BUFFER|IMAGE)_(?:LOAD|STORE|ATOMIC)_|IMAGE_SAMPLE_LZ?_"
    r"|DS_(?:(?:READ|WRITE)(?:2|2ST64)?|ADD|SUB|MIN|MAX|AND|OR|XOR|INC|DEC|CMPST|CMPSTORE)_"
    r"|INLINEASM$|S_NOP$|S_ENDPGM$"
)
# Forms of the above that reach into other lanes, or into other registers than they name.
_WIDER_FORM: Final = re.compile(r"_dpp|_DPP|_TR\d*_|CVT_SCALE|_indirect_|_GS_REG|_SRC2_")


def is_lanewise_arithmetic(opcode: str) -> bool:
    """Whether each lane's result follows from that lane's operands alone."""
    return _ARITHMETIC.match(opcode) is not None and _WIDER_FORM.search(opcode) is None


def reads_own_lane(opcode: str) -> bool:
    """Whether only active lanes read its vector operands, and each only its own.

    That holds for inline assembly unless its operands say that it is convergent.
    """
    known = _ARITHMETIC.match(opcode) or _OTHER_READERS.match(opcode)
    return known is not None and _WIDER_FORM.search(opcode) is None
