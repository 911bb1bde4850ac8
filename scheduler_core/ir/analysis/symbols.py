"""Which of a module's symbols refer to which, and how."""

import re
from typing import Final, final

from scheduler_core.ir.index import Global, IrIndex
from scheduler_core.ir.syntax import (
    ATTRIBUTE_REFERENCE,
    NAME,
    SYMBOL,
    SYMBOL_OR_STRING,
    Signature,
    without_strings,
)

_USE: Final = re.compile(rf"@{NAME}\(?")  # the parenthesis marks a direct call
_TAIL_CALL: Final = re.compile(rf"(?<!no)tail call [^@\n]*(@{NAME})\(")
_ALIAS: Final = re.compile(rf"@{NAME} = [a-z_() ]*\b(?:alias|ifunc) ")
_UNNAMED_FUNCTION: Final = re.compile(r"\ndefine [^@\n]*@[0-9]+\(")
_USED_LISTS: Final = ("@llvm.used", "@llvm.compiler.used")

# Costs are in lines of IR. LLVM's passes take as long on an empty function as on this many lines.
_FUNCTION_COST: Final = 12
_INITIALISER_CHARACTERS_PER_LINE: Final = 2000


@final
class Symbol:
    """A function, a declaration, a global variable or an alias."""

    def __init__(self, entity: Global, signature: Signature | None) -> None:
        self.token = entity.token
        self.name = entity.name
        self.start = entity.start
        self.end = entity.end
        self.signature = signature  # None unless it has a body
        self.machine_code = ""  # its MIR document, which may name more than its IR does
        self.cost = 0
        self.uses: list[int] = []
        self.callees: list[int] = []  # those with bodies, in the order of their first call
        self.unaliased_callees: list[int] = []  # those of them that it calls by their own names
        self.calls_indirectly = False
        self.calls_declaration = False  # intrinsics aside
        # LLVM's call graph has it call anywhere: through a pointer, from inline assembly, or by way
        # of a declaration that is not `nocallback`, such as `llvm.trap`.
        self.calls_anything = False
        self.address_taken = False
        self.in_used_list = False
        self.tail_called = False  # known for local functions only
        self.has_alias = False

    def is_kernel(self) -> bool:
        return self.signature is not None and self.signature.is_kernel

    def is_local(self) -> bool:
        return self.signature is not None and self.signature.is_local

    def is_visible(self) -> bool:
        """Whether anything but a direct call may reach it."""
        return not self.is_local() or self.address_taken or self.in_used_list

    def is_compiled(self) -> bool:
        return self.signature is not None and self.signature.linkage != "available_externally"


@final
class SymbolGraph:
    """A module's symbols, and which of them each one uses.

    `machine_code` holds MIR documents by function name.
    """

    def __init__(self, index: IrIndex, machine_code: dict[str, str] | None = None) -> None:
        self.index = index
        self.text = index.text
        self.symbols = [
            Symbol(each, Signature(index.header_of(each) + "{") if each.has_body else None)
            for each in index.globals
        ]
        self.ids = {symbol.token: number for number, symbol in enumerate(self.symbols)}
        self._aliasees: dict[int, int] = {}
        self._calls_back: dict[int, bool] = {}  # by declaration
        self._type_reference = _type_pattern(index.types)
        self._resolve_aliases()
        for symbol in self.symbols:
            if machine_code is not None and symbol.signature is not None:
                symbol.machine_code = machine_code.get(symbol.name, "")
            self._link(symbol)
        self.callees = [symbol.callees for symbol in self.symbols]

    def text_of(self, symbol: Symbol) -> str:
        return self.text[symbol.start : symbol.end]

    def attributes_of(self, symbol: Symbol) -> str:
        signature = symbol.signature
        return (
            "" if signature is None else self.index.attributes.get(signature.attribute_group(), "")
        )

    def types_in(self, text: str) -> list[str]:
        """The named types that the text mentions itself."""
        if not self.index.types:
            return []
        found: list[str] = self._type_reference.findall(text)
        return [token for token in dict.fromkeys(found) if token in self.index.types]

    def _resolve_aliases(self) -> None:
        for number, symbol in enumerate(self.symbols):
            if symbol.signature is None and _ALIAS.match(self.text, symbol.start, symbol.end):
                target = SYMBOL.findall(without_strings(self.text_of(symbol)))[-1]
                if target != symbol.token and target in self.ids:
                    self._aliasees[number] = self.ids[target]
                    self.symbols[self.ids[target]].has_alias = True

    def _link(self, symbol: Symbol) -> None:
        text = without_strings(self.text_of(symbol))
        uses: list[str] = _USE.findall(text)[1:]  # the first is its own name
        for use in dict.fromkeys(uses):
            self._add_use(symbol, use)
        if symbol.signature is None:
            symbol.cost = len(text) // _INITIALISER_CHARACTERS_PER_LINE
            return
        symbol.cost = _FUNCTION_COST + (symbol.machine_code or text).count("\n")
        self._classify_calls(symbol, text, uses)
        # LLVM finds a kernel's lowered dynamic LDS by this name.
        implied = [f"@llvm.amdgcn.{symbol.name}.dynlds", *SYMBOL.findall(symbol.machine_code)]
        symbol.uses += [self.ids[token] for token in dict.fromkeys(implied) if token in self.ids]

    def _add_use(self, user: Symbol, use: str) -> None:
        is_call = use.endswith("(")
        number = self.ids.get(use[:-1] if is_call else use, -1)
        if number < 0:
            return
        user.uses.append(number)
        if is_call:
            self._add_call(user, number)
        elif user.token in _USED_LISTS:
            self.symbols[number].in_used_list = True
        else:
            self.symbols[number].address_taken = True

    def _add_call(self, caller: Symbol, number: int) -> None:
        if self.symbols[number].signature is not None:
            caller.unaliased_callees.append(number)
        for _ in range(len(self._aliasees)):  # bounded, should aliases form a cycle
            if number not in self._aliasees:
                break
            number = self._aliasees[number]
        callee = self.symbols[number]
        if callee.signature is not None:
            caller.callees.append(number)
            return
        if not callee.name.startswith("llvm."):
            caller.calls_declaration = True
        if number not in self._calls_back:
            group = ATTRIBUTE_REFERENCE.search(without_strings(self.text_of(callee)))
            attributes = self.index.attributes.get(group.group(), "") if group else ""
            self._calls_back[number] = " nocallback " not in attributes
        caller.calls_anything = caller.calls_anything or self._calls_back[number]

    def _classify_calls(self, symbol: Symbol, text: str, uses: list[str]) -> None:
        unnamed_callees = text.count(" call ") - len([use for use in uses if use.endswith("(")])
        if unnamed_callees > 0:
            symbol.calls_anything = True
            symbol.calls_indirectly = unnamed_callees > text.count(" asm ")
        if any(self.symbols[callee].is_local() for callee in symbol.callees):
            for token in _TAIL_CALL.findall(text):
                if token in self.ids:
                    callee = self.symbols[self.ids[token]]
                    callee.tail_called = callee.is_local()


def _type_pattern(types: dict[str, str]) -> re.Pattern[str]:
    """Values share the `%` sigil and outnumber types by far, so look at prefixes first."""
    prefixes = sorted({re.escape(token[1:5]) for token in types})
    return re.compile(f"%(?={'|'.join(prefixes)}){NAME}")


def with_functions_named(text: str) -> str:
    """Gives `@0` the name that it has in assembly, since MIR and results go by names."""
    if _UNNAMED_FUNCTION.search(text) is None:
        return text
    return SYMBOL_OR_STRING.sub(_name_unnamed, text)


def _name_unnamed(match: re.Match[str]) -> str:
    token = match.group()
    return f"@__unnamed_{int(token[1:]) + 1}" if token[1:].isdecimal() else token
