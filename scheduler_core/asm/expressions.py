"""The values of the expressions in AMDGPU assembly.

Where a function's callees are not yet compiled, llc prints a figure as an expression over
symbols such as `f.num_vgpr`, which `.set` directives define further down. People write arithmetic
in descriptors and operands too.
"""

import operator
import re
from collections import deque
from collections.abc import Callable
from functools import partial, reduce
from typing import Final

from scheduler_core.target.occupancy import round_up, vector_registers, waves_for_sgprs
from scheduler_core.target.processors import Subtarget

_SYMBOL: Final = r'"(?:[^"\\]|\\.)*"|[\w.$@]+'
_NUMBER: Final = re.compile(r"[0-9]+|0[xX][0-9a-fA-F]+|0[bB][01]+")
_DECIMAL: Final = re.compile(r"0|[1-9][0-9]*")
_TOKEN: Final = re.compile(rf"{_SYMBOL}|<<|>>|\|\||&&|[<>=!]=|\S")
# Those of the GNU assembler, which are not those of C. A larger number binds more tightly.
_PRECEDENCE: Final = {
    "||": 1,
    "&&": 2,
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], 3),
    **dict.fromkeys(["+", "-"], 4),
    **dict.fromkeys(["|", "^", "&"], 5),
    **dict.fromkeys(["*", "/", "%", "<<", ">>"], 6),
}
_DEEPEST: Final = 200  # compiled code has no limit on recursion, and would overflow its stack
_WORD: Final = (1 << 64) - 1
_OPERATORS: Final[dict[str, Callable[[int, int], int]]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: _quotient(left, right),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "%": lambda left, right: left - right * _quotient(left, right),
    "<<": lambda left, right: left << (right & 63),
    ">>": lambda left, right: (left & _WORD) >> (right & 63),
    "||": lambda left, right: int(bool(left or right)),
    "&&": lambda left, right: int(bool(left and right)),
    # As in the GNU assembler, a comparison that holds has every bit set.
    "==": lambda left, right: -(left == right),
    "!=": lambda left, right: -(left != right),
    "<": lambda left, right: -(left < right),
    "<=": lambda left, right: -(left <= right),
    ">": lambda left, right: -(left > right),
    ">=": lambda left, right: -(left >= right),
}
_PREFIXES: Final[dict[str, Callable[[int], int]]] = {
    "-": operator.neg,
    "~": operator.invert,
    "!": operator.not_,
}


def _quotient(dividend: int, divisor: int) -> int:
    """Rounded towards zero."""
    size = abs(dividend) // abs(divisor)
    return size if (dividend < 0) == (divisor < 0) else -size


def _wrapped(value: int) -> int:
    """The assembler computes in 64 bits with a sign."""
    return (value + (1 << 63) & _WORD) - (1 << 63)


def _largest(*values: int) -> int:
    return max(values)


def _union(*values: int) -> int:
    return reduce(operator.or_, values)


class Symbols:
    """`definitions` has each symbol's expression. LLVM's functions are known only with a GPU."""

    def __init__(self, definitions: dict[str, str], target: Subtarget | None) -> None:
        self._definitions = definitions
        self._values: dict[str, int | None] = {}
        self._functions: dict[str, Callable[..., int]] = {}
        if target is not None:
            self._functions = {
                "max": _largest,
                "or": _union,
                "alignto": round_up,
                "totalnumvgprs": partial(_vector_registers, target),
                "extrasgprs": partial(_extra_sgprs, target),
                "occupancy": partial(_occupancy, target),
            }
        for symbol in definitions:  # callees come first, so this keeps recursion shallow
            self.evaluate(symbol)

    def evaluate(self, expression: str) -> int | None:
        """Its value. None if it names an unknown symbol or function, or is defined by itself."""
        if len(expression) < 10 and _DECIMAL.fullmatch(expression):  # as nearly all are
            return int(expression)
        try:
            return self._whole(expression, 0)
        except (LookupError, TypeError, ValueError, ZeroDivisionError):
            return None

    def _whole(self, expression: str, depth: int) -> int:
        tokens = deque(_TOKEN.findall(expression))
        value = self._chain(tokens, depth)
        if tokens:
            raise ValueError(f"unexpected {tokens[0]}")
        return value

    def _chain(self, tokens: deque[str], depth: int, above: int = 0) -> int:
        """Reads terms for as long as the operators between them have a precedence `above` this."""
        value = self._term(tokens, depth + 1)
        while tokens and _PRECEDENCE.get(tokens[0], 0) > above:
            symbol = tokens.popleft()
            right = self._chain(tokens, depth + 1, _PRECEDENCE[symbol])
            value = _wrapped(_OPERATORS[symbol](value, right))
        return value

    def _term(self, tokens: deque[str], depth: int) -> int:
        if depth > _DEEPEST:
            raise ValueError("nested too deeply")
        token = tokens.popleft()
        if token == "(":
            (value,) = self._arguments(tokens, depth)
            return value
        if token in _PREFIXES:
            return int(_PREFIXES[token](self._term(tokens, depth + 1)))
        if _NUMBER.fullmatch(token):
            return int(token, 8 if token.isdigit() and token.startswith("0") else 0)
        if tokens and tokens[0] == "(":
            tokens.popleft()
            return self._functions[token](*self._arguments(tokens, depth))
        return self._symbol(token, depth)

    def _symbol(self, name: str, depth: int) -> int:
        if name not in self._values:
            definition = self._definitions[name]
            self._values[name] = None  # which it stays if it depends on itself, or on the unknown
            self._values[name] = self._whole(definition, depth)
        value = self._values[name]
        if value is None:
            raise LookupError(name)
        return value

    def _arguments(self, tokens: deque[str], depth: int) -> list[int]:
        values = [self._chain(tokens, depth)]
        while tokens.popleft() == ",":
            values.append(self._chain(tokens, depth))
        return values


_NO_SYMBOLS: Final = Symbols({}, None)


def constant_value(expression: str) -> int | None:
    """The value of an expression of numbers alone; None for any other text."""
    return _NO_SYMBOLS.evaluate(expression)


def _vector_registers(target: Subtarget, agprs: int, vgprs: int) -> int:
    return vector_registers(target, vgprs, agprs)


def _extra_sgprs(target: Subtarget, vcc: int, flat_scratch: int, xnack: int) -> int:
    """The SGPRs that are reserved above the numbered ones.

    They lie at fixed places above the numbered SGPRs, so the outermost one decides.
    """
    generation = target.generation
    if generation < 10 and (flat_scratch or target.architected_scratch):
        return 4 if generation < 8 else 6
    if 8 <= generation < 10 and xnack:
        return 4
    return 2 if vcc else 0


def _occupancy(
    target: Subtarget, most: int, granule: int, total: int, _: int, cap: int, sgprs: int, vgprs: int
) -> int:
    by_vgprs = max(total // round_up(max(vgprs, 1), granule), 1)
    return min(most, cap, by_vgprs, waves_for_sgprs(target, sgprs))
