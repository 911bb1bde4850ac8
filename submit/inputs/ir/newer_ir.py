"""IR text from an LLVM after 22, as current Triton and IREE write it, in the spelling of LLVM 22.

Only the spelling changes: every constant keeps its bits.
"""

import itertools
import re
import struct
from typing import Final

SAMPLE: Final = b"@x = global float f0x3FB8AA3B\n"  # to find whether an LLVM needs this

_VERSIONED_TRIPLE: Final = re.compile(r'(target triple = ")amdgpu[^-"]*')
_BARE_UNIFORM_SIZE: Final = re.compile(r'("uniform-work-group-size")(?!=)')
# A literal has the type that was named last before it. Strings and names match to be passed over.
_TOKEN: Final = re.compile(
    r'"[^"]*"|[%@!][-\w$.]+|\b(?P<type>half|bfloat|float|double)\b'
    r"|(?<![\w.])(?P<literal>f0x[0-9A-F]+|[-+](?:inf|qnan|s?nan\(0x[0-9A-F]+\))"
    r"|[-+]?[0-9]+\.[0-9]*(?:e[-+]?[0-9]+)?)"
)
_BUFFER_NAME: Final = r"@llvm\.amdgcn\.make\.buffer\.rsrc\.p\d+\.p\d+"
_BUFFER_DECLARATION: Final = re.compile(rf"^declare .*{_BUFFER_NAME}\.i\d+\(.*", re.MULTILINE)
_BUFFER_CALL: Final = re.compile(
    rf"^( +)(%.*{_BUFFER_NAME})\.i\d+(\(.*), i(32|64) (?:\S+ )*?([^\s,]+)(, i32 [^,]*\))",
    re.MULTILINE,
)
_MANTISSA_BITS: Final = {"half": 10, "bfloat": 7, "float": 23, "double": 52}
_DOUBLE_EXPONENT: Final = 0x7FF << 52


def is_newer(text: str) -> bool:
    return 'target triple = "amdgpu' in text or " f0x" in text


def respell(text: str) -> str:
    current_type = "double"

    def respell_token(token: re.Match[str]) -> str:
        nonlocal current_type
        current_type = token["type"] or current_type
        return _old_literal(token["literal"], current_type) if token["literal"] else token[0]

    text = _VERSIONED_TRIPLE.sub(r"\1amdgcn", text, count=1)
    text = _BARE_UNIFORM_SIZE.sub(r'\1="true"', text)
    return _TOKEN.sub(respell_token, _with_wide_buffer_sizes(text))


def _with_wide_buffer_sizes(text: str) -> str:
    """The size of a buffer was always 64 bits wide. Each call stays on its line."""
    numbers = itertools.count()

    def widened(call: re.Match[str]) -> str:
        indent, start, arguments, bits, size, flags = call.groups()
        if bits == "64":
            return f"{indent}{start}{arguments}, i64 {size}{flags}"
        wide = f"%gcnsched.size.{next(numbers)}"
        if re.fullmatch(r"-?\d+", size):
            return f"{indent}{start}{arguments}, i64 {int(size) % (1 << 32)}{flags}"
        return f"{indent}{wide} = zext i32 {size} to i64 {start}{arguments}, i64 {wide}{flags}"

    if "make.buffer.rsrc" not in text:
        return text
    return _BUFFER_CALL.sub(widened, _BUFFER_DECLARATION.sub("", text))


def _old_literal(literal: str, type_name: str) -> str:
    """Spells a floating-point literal for LLVM 22.

    LLVM 22 reads any type as the bits of a double that holds the value exactly.
    """
    if literal.startswith("f0x"):
        return _from_bits(literal[3:], type_name)
    if "nan" in literal:
        payload = int(literal[literal.index("(") + 1 : -1], 16) if "(" in literal else 0
        quiet = 0 if "snan" in literal else 1 << 51
        sign = 1 << 63 if literal[0] == "-" else 0
        return _hex(sign | _DOUBLE_EXPONENT | quiet | payload << 52 - _MANTISSA_BITS[type_name])
    return _from_value(_rounded(float(literal), type_name))


def _from_bits(digits: str, type_name: str) -> str:
    if type_name == "float" and len(digits) == 8:
        return _from_value(struct.unpack(">f", bytes.fromhex(digits))[0])
    return {"half": "0xH", "bfloat": "0xR"}.get(type_name, "0x") + digits


def _rounded(value: float, type_name: str) -> float:
    if type_name == "double":
        return value
    layout = ">e" if type_name == "half" else ">f"
    try:
        packed = struct.pack(layout, value)
    except OverflowError:
        return value  # for LLVM to refuse
    if type_name == "bfloat":
        bits = int.from_bytes(packed)
        packed = ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).to_bytes(4)
    return float(struct.unpack(layout, packed)[0])


def _from_value(value: float) -> str:
    return _hex(int.from_bytes(struct.pack(">d", value)))


def _hex(bits: int) -> str:
    return f"0x{bits:016X}"
