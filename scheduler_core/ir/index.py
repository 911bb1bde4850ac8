"""Where each top-level entity is in IR text. Everything else that reads IR starts from here.

The text is walked once, and function bodies are kept as offsets, never as copies. It reads what
LLVM prints, and the looser layout of hand-written MIR files. It is not a verifier: llc has
accepted, or will judge, the text.
"""

import re
from typing import Final, final

from scheduler_core.errors import InputError
from scheduler_core.ir.lexer import SEMICOLON, name_end, skip_spaces, symbol_name, token_end

# A body ends at its brace. If that stands behind an instruction, it ends where the next entity is.
_BODY_END: Final = re.compile(r"\n(?:[ \t]*\}|(?=define |declare |attributes |[!@]))")
_COMPILED_DEFINITION: Final = re.compile(r"\ndefine (?!available_externally)")


@final
class Global:
    """A function, a declaration, a variable or an alias: `text[start:end]`."""

    def __init__(
        self, token: str, start: int, header_end: int, end: int, is_function: bool
    ) -> None:
        self.token = token  # as written, with its `@`
        self.name = symbol_name(token)
        self.start = start
        self.header_end = header_end  # the brace that opens its body, or `end`
        self.end = end
        self.is_function = is_function
        self.has_body = header_end < end


@final
class IrIndex:
    """Where each entity of IR text lies. Raises InputError if the text ends inside a function."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.is_as_printed = True  # laid out as by LLVM, so that its lines can be cut apart
        self.preamble: list[str] = []  # target, data layout and module-level assembly
        self.source_filename = ""
        self.globals: list[Global] = []
        # Each of these maps a token such as `#3` to the line that defines it.
        self.types: dict[str, str] = {}
        self.comdats: dict[str, str] = {}
        self.attributes: dict[str, str] = {}
        self.metadata: dict[str, str] = {}
        self.named_metadata: dict[str, str] = {}
        position = 0
        while position < len(text):
            position = self._read_entity(position) + 1

    def text_of(self, entity: Global) -> str:
        return self.text[entity.start : entity.end]

    def header_of(self, entity: Global) -> str:
        return self.text[entity.start : entity.header_end]

    def spliced(self, edits: list[tuple[int, int, str]]) -> str:
        """The text with each span replaced. The spans do not overlap."""
        pieces: list[str] = []
        done = 0
        for start, end, replacement in sorted(edits):
            pieces += [self.text[done:start], replacement]
            done = end
        return "".join(pieces) + self.text[done:]

    def _read_entity(self, start: int) -> int:
        """Indexes the entity that starts here. Returns where its last line ends."""
        end = self._line_end(start)
        line = self.text[start:end].lstrip()
        if not line or line[0] == ";":
            return end
        self.is_as_printed = self.is_as_printed and len(line) == end - start
        if line.startswith("define "):
            return self._read_definition(end - len(line), end)
        if line.startswith(("@", "declare ")):
            token = self._symbol_in(line, start)
            self.globals.append(Global(token, end - len(line), end, end, line[0] != "@"))
        elif line[0] == "!":
            token = line[: line.find("=")].rstrip()
            (self.metadata if token[1:].isdecimal() else self.named_metadata)[token] = line
        elif line[0] in "%$":
            (self.types if line[0] == "%" else self.comdats)[line[: name_end(line, 0)]] = line
        elif line.startswith("attributes "):
            self.attributes[line[len("attributes ") : line.find("=")].strip()] = line
        elif line.startswith("source_filename"):
            self.source_filename = line
        elif line.startswith(("target ", "module asm")):
            self.preamble.append(line)
        elif not line.startswith(("uselistorder", "^")):  # `^` starts a ThinLTO summary
            self.is_as_printed = False
        return end

    def _read_definition(self, start: int, end: int) -> int:
        text = self.text
        while (brace := _body_start(text[start:end])) < 0:
            if end == len(text):
                raise self._error(start, "the IR ends inside the function header on its line")
            self.is_as_printed, end = False, self._line_end(end + 1)
        header, rest = text[start : start + brace], text[start + brace + 1 : end].rstrip()
        if not rest.endswith("}"):
            found = _BODY_END.search(text, end)
            if found is None and not text[end:].rstrip().endswith("}"):
                raise self._error(start, "the IR ends inside the function that starts on its line")
            end = found.end() if found else len(text)
            if found is None or found.group() != "\n}" or rest:
                self.is_as_printed = False
                end -= 1 if text[end - 1] == "\n" else 0
        self.globals.append(Global(self._symbol_in(header, start), start, start + brace, end, True))
        return self._line_end(end)

    def _symbol_in(self, header: str, start: int) -> str:
        at = header.find("@")
        if at < 0:
            raise self._error(start, "the IR has a function without a name on its line")
        return header[at : name_end(header, at)]

    def _line_end(self, position: int) -> int:
        end = self.text.find("\n", position)
        return end if end >= 0 else len(self.text)

    def _error(self, position: int, cause: str) -> InputError:
        line = self.text.count("\n", 0, position) + 1
        return InputError(f"{cause} {line}")


def after_functions(printed: str) -> str:
    """The end of a module, which has its attribute groups and its metadata."""
    return printed[max(printed.rfind("\n}\n"), 0) :]


def has_compiled_function(printed: str) -> bool:
    """The one question that is asked of modules too large to index twice."""
    return _COMPILED_DEFINITION.search(printed) is not None


def _body_start(header: str) -> int:
    """The brace after the signature; -1 if the header goes on in the next line."""
    if header.endswith(" {") and ";" not in header and header.count("(") == header.count(")"):
        return len(header) - 1
    position = header.find("@")
    if position < 0:
        return -1
    position = name_end(header, position)
    while position < len(header):
        char = ord(header[position])
        if char == ord("{"):
            return position
        if char == SEMICOLON:
            position = header.find("\n", position)
            if position < 0:
                return -1
        end = max(token_end(header, position), position + 1)
        if header.endswith("{", position, end):  # written without a space before it
            return end - 1
        position = skip_spaces(header, end)
    return -1
