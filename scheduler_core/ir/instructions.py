"""One instruction or constant expression, split into typed operands.

A value is named by its text: `%x`, `@g`, `7` or a whole constant expression. What the reader does
not understand becomes an instruction without operands, about which no analysis claims anything.
"""

from typing import Final, final

from scheduler_core.ir.lexer import integer_literal, name_end, split_fields
from scheduler_core.ir.types import NO_TYPE, IrType, TypeTable

BINARY_OPCODES: Final = frozenset(
    ["add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"]
) | {"fadd", "fsub", "fmul", "fdiv", "frem"}
CAST_OPCODES: Final = frozenset(
    ["trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp", "bitcast"]
) | {"ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast"}
CALL_OPCODES: Final = frozenset(["call", "tail", "musttail", "notail"])
# Words that start a value of several tokens, which ends with a parenthesis.
_EXPRESSIONS: Final = BINARY_OPCODES | CAST_OPCODES | {"getelementptr", "splat"}
_OPERAND_COUNTS: Final = {
    "store": 2,
    "atomicrmw": 2,
    "cmpxchg": 3,
    "select": 3,
    "extractelement": 2,
    "extractvalue": 1,
    "freeze": 1,
    "fneg": 1,
    "va_arg": 1,
}


@final
class Operand:
    def __init__(self, type: IrType, value: str) -> None:
        self.type = type
        self.value = value


@final
class Instruction:
    def __init__(self, opcode: str) -> None:
        self.opcode = opcode
        self.flags: list[str] = []  # the words between the opcode and the first type
        self.type = NO_TYPE  # of the result
        self.operands: list[Operand] = []  # of a call, its arguments; of a phi, its values
        self.indexed_type = NO_TYPE  # what a getelementptr's first index steps over
        self.callee = ""
        self.returned = -1  # the argument that a call marks as its result


def parse_instruction(text: str, start: int, types: TypeTable) -> Instruction:
    """Parses a line whose opcode stands at `start`."""
    fields = split_fields(text, start, attachments=False)
    if not fields:
        return Instruction("")
    head = fields[0]
    instruction = Instruction("call" if head[0] in CALL_OPCODES else head[0])
    for position in range(1, len(head)):
        if types.parse(head[position]) is not None:
            instruction.flags = head[1:position]
            fields[0] = head[position:]
            return instruction if _read_operands(instruction, fields, types) else Instruction("")
    return instruction


def parse_constant(text: str, types: TypeTable) -> Instruction | None:
    """A constant expression reads like its instruction with parentheses around the operands."""
    opening = text.find(" (")
    if opening < 0 or not text.endswith(")") or text[: text.find(" ")] not in _EXPRESSIONS:
        return None
    return parse_instruction(text[: opening + 1] + text[opening + 2 : -1], 0, types)


def parse_operand(tokens: list[str], types: TypeTable) -> Operand:
    """A type, then a value. Tokens after it, such as an atomic ordering, are left out."""
    return Operand(types.parse(tokens[0]) or NO_TYPE, _value_at(tokens, 1))


def _value_at(tokens: list[str], start: int) -> str:
    if start >= len(tokens):
        return ""
    if tokens[start] in _EXPRESSIONS:
        for end in range(start + 1, len(tokens)):
            if tokens[end].startswith("("):
                return " ".join(tokens[start : end + 1])
    return tokens[start]


def _read_operands(instruction: Instruction, fields: list[list[str]], types: TypeTable) -> bool:
    """Fills in the operands from `fields`, which starts at the first type.

    False if one is missing.
    """
    opcode = instruction.opcode
    leading = types.parse(fields[0][0]) or NO_TYPE
    instruction.type = leading
    if opcode in CAST_OPCODES:
        instruction.operands = [parse_operand(fields[0], types)]
        instruction.type = types.parse(fields[0][-1]) or NO_TYPE
    elif opcode == "call":
        _read_call(instruction, fields[0], types)
    elif opcode == "phi":
        fields[0] = fields[0][1:]
        instruction.operands = [Operand(leading, _incoming(tokens)) for tokens in fields]
    elif opcode == "alloca":
        _read_alloca(instruction, fields, types)
    elif opcode in _OPERAND_COUNTS:
        count = _OPERAND_COUNTS[opcode]
        if len(fields) < count:
            return False
        instruction.operands = [parse_operand(tokens, types) for tokens in fields[:count]]
        instruction.type = _result_type(instruction, fields)
    elif len(fields) < 2:
        return opcode not in BINARY_OPCODES and opcode not in ("load", "getelementptr")
    elif opcode == "load":
        instruction.operands = [parse_operand(fields[1], types)]
    elif opcode == "getelementptr":
        instruction.operands = [parse_operand(tokens, types) for tokens in fields[1:]]
        instruction.indexed_type = leading
        instruction.type = instruction.operands[0].type
    elif opcode in BINARY_OPCODES:
        # A constant expression repeats the type before its second operand.
        right = _value_at(fields[1], 1 if fields[1][0] == fields[0][0] else 0)
        instruction.operands = [parse_operand(fields[0], types), Operand(leading, right)]
    else:
        instruction.type = NO_TYPE
    return True


def _result_type(instruction: Instruction, fields: list[list[str]]) -> IrType:
    opcode = instruction.opcode
    first = instruction.operands[0].type
    if opcode in ("select", "atomicrmw"):
        return instruction.operands[1].type
    if opcode == "extractelement":
        return first.member(0)
    if opcode == "extractvalue":
        for tokens in fields[1:]:
            first = first.member(integer_literal(tokens[0]) or 0)
        return first
    return first if opcode in ("freeze", "fneg") else NO_TYPE


def _incoming(tokens: list[str]) -> str:
    pair = split_fields(tokens[0][1:-1]) if tokens else []
    return _value_at(pair[0], 0) if pair else ""


def _read_alloca(instruction: Instruction, fields: list[list[str]], types: TypeTable) -> None:
    instruction.type = types.pointer_to(0)
    for tokens in fields[1:]:
        if tokens[0].startswith("addrspace("):
            instruction.type = types.parse("ptr " + tokens[0]) or NO_TYPE
        elif tokens[0] != "align":
            instruction.operands = [parse_operand(tokens, types)]


def _read_call(instruction: Instruction, tokens: list[str], types: TypeTable) -> None:
    for token in tokens[1:]:
        if token.startswith(("@", "%")) and token.endswith(")"):
            end = name_end(token, 0)
            instruction.callee = token[:end]
            for argument in split_fields(token[end + 1 : -1]):
                if "returned" in argument:
                    instruction.returned = len(instruction.operands)
                instruction.operands.append(_read_argument(argument, types))
            return


def _read_argument(tokens: list[str], types: TypeTable) -> Operand:
    """A type, any attributes, then the value."""
    start = 1
    while start < len(tokens) - 1 and tokens[start] not in _EXPRESSIONS:
        start += 1
    return Operand(types.parse(tokens[0]) or NO_TYPE, _value_at(tokens, start))
