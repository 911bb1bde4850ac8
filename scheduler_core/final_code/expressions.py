"""The values of the resource expressions in AMDGPU assembly.

Where a function's callees are not yet compiled, llc prints a figure as an expression over
symbols such as `f.num_vgpr`, which `.set` directives define further down.
"""

import operator
import re
from collections import deque
from collections.abc import Callable
from functools import reduce
from typing import Final

from scheduler_core.target.occupancy import round_up, vector_registers, waves_for_sgprs
from scheduler_core.target.processors import Subtarget

_SYMBOL: Final = r'"(?:[^"\\]|\\.)*"|[\w.$@]+'
_DEFINITION: Final = re.compile(rf"\n\t\.set ({_SYMBOL}), (.*)")
_NUMBER: Final = re.compile(r"[0-9]+|0x[0-9a-fA-F]+")
_TOKEN: Final = re.compile(rf"{_SYMBOL}|<<|>>|\|\||&&|[<>=!]=|\S")
# llc brackets every nested operation, so there is no precedence to know.
_OPERATORS: Final[dict[str, Callable[[int, int], int]]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "%": operator.mod,
    "<<": operator.lshift,
    ">>": operator.rshift,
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


def _largest(*values: int) -> int:
    return max(values)


def _union(*values: int) -> int:
    return reduce(operator.or_, values)


class Symbols:
    def __init__(self, assembly: str, target: Subtarget) -> None:
        self._target = target
        self._definitions: dict[str, str] = dict(_DEFINITION.findall("\n" + assembly))
        self._values: dict[str, int] = {}
        self._functions: dict[str, Callable[..., int]] = {
            "max": _largest,
            "or": _union,
            "alignto": round_up,
            "totalnumvgprs": lambda agpr, vgpr: vector_registers(target, vgpr, agpr),
            "extrasgprs": self._extra_sgprs,
            "occupancy": self._occupancy,
        }
        for symbol in self._definitions:  # callees come first, so this keeps recursion shallow
            self.evaluate(symbol)

    def evaluate(self, expression: str) -> int | None:
        """Its value. None if it names an unknown symbol or function, or is defined by itself."""
        try:
            return self._whole(expression)
        except (LookupError, TypeError, ValueError, ZeroDivisionError, RecursionError):
            return None

    def _whole(self, expression: str) -> int:
        tokens = deque(_TOKEN.findall(expression))
        value = self._chain(tokens)
        if tokens:
            raise ValueError(f"unexpected {tokens[0]}")
        return value

    def _chain(self, tokens: deque[str]) -> int:
        value = self._term(tokens)
        while tokens and tokens[0] in _OPERATORS:
            value = _OPERATORS[tokens.popleft()](value, self._term(tokens))
        return value

    def _term(self, tokens: deque[str]) -> int:
        token = tokens.popleft()
        if token == "(":
            (value,) = self._arguments(tokens)
            return value
        if token in _PREFIXES:
            return int(_PREFIXES[token](self._term(tokens)))
        if _NUMBER.fullmatch(token):
            return int(token, 0)
        if tokens and tokens[0] == "(":
            tokens.popleft()
            return self._functions[token](*self._arguments(tokens))
        if token not in self._values:
            self._values[token] = self._whole(self._definitions[token])
        return self._values[token]

    def _arguments(self, tokens: deque[str]) -> list[int]:
        values = [self._chain(tokens)]
        while tokens.popleft() == ",":
            values.append(self._chain(tokens))
        return values

    def _extra_sgprs(self, vcc: int, flat_scratch: int, xnack: int) -> int:
        """The SGPRs that are reserved above the numbered ones.

        They lie at fixed places above the numbered SGPRs, so the outermost one decides.
        """
        generation = self._target.generation
        if generation < 10 and (flat_scratch or self._target.architected_scratch):
            return 4 if generation < 8 else 6
        if 8 <= generation < 10 and xnack:
            return 4
        return 2 if vcc else 0

    def _occupancy(
        self, most: int, granule: int, total: int, _family: int, cap: int, sgprs: int, vgprs: int
    ) -> int:
        by_vgprs = max(total // round_up(max(vgprs, 1), granule), 1)
        return min(most, cap, by_vgprs, waves_for_sgprs(self._target, sgprs))
