"""The few pieces of printed LLVM IR that are recognised by pattern."""

import re
from typing import Final, final

from scheduler_core.errors import InputError

NAME: Final = r'(?:[-a-zA-Z0-9$._]+|"[^"\n]*")'
SYMBOL: Final = re.compile(rf"@{NAME}")
METADATA_REFERENCE: Final = re.compile(r"![0-9]+")
ATTRIBUTE_REFERENCE: Final = re.compile(r"#[0-9]+")
STRING: Final = re.compile(r'"[^"\n]*"')
SYMBOL_OR_STRING: Final = re.compile(rf'@{NAME}|"[^"\n]*"')

_DEFINITION: Final = re.compile(
    r"define +(?:(private|internal|available_externally|linkonce|linkonce_odr|weak|weak_odr"
    r"|external) )?((?:(?:dso_local|dso_preemptable|default|hidden|protected|dllexport) )*)"
    rf"([^@\n]*)(@{NAME})"
)
_PARENTHESIS_OR_STRING: Final = re.compile(r'[()]|"[^"\n]*"')
_ENTRY_CONVENTION: Final = re.compile(r"(?:amdgpu_(?:kernel|vs|gs|ps|cs|hs|es|ls)|spir_kernel) ")


@final
class Signature:
    """The first line of a definition: `define LINKAGE VISIBILITY RESULT TOKEN REST`."""

    def __init__(self, line: str) -> None:
        match = _DEFINITION.match(line)
        if match is None:
            raise InputError(f"cannot read the definition '{line[:60]}'")
        self.linkage: str = match.group(1) or "external"
        self.visibility: str = match.group(2)
        self.result: str = match.group(3)  # calling convention, attributes and type
        self.token: str = match.group(4)
        self.rest: str = line[match.end() :]
        self.is_local: bool = self.linkage in ("private", "internal")
        self.is_kernel: bool = _ENTRY_CONVENTION.match(self.result) is not None

    def parameters(self) -> str:
        """The parameter list with its parentheses, which also serves as a list of arguments."""
        depth = 0
        for match in _PARENTHESIS_OR_STRING.finditer(self.rest):
            if match.group() == "(":
                depth += 1
            elif match.group() == ")":
                depth -= 1
                if depth == 0:
                    return self.rest[: match.end()]
        raise InputError(f"cannot read the parameters of {self.token}")

    def attribute_group(self) -> str:
        match = ATTRIBUTE_REFERENCE.search(without_strings(self.rest))
        return "" if match is None else match.group()


def without_strings(text: str) -> str:
    """Drop string constants, which may hold anything; quoted names stay."""
    parts: list[str] = []
    done = 0
    start = text.find('"')
    while start >= 0 and (end := text.find('"', start + 1)) >= 0:
        if text.find("\n", start, end) >= 0:  # a lone quote, in a comment
            start = end
            continue
        if start == 0 or text[start - 1] not in "@%$":
            parts.append(text[done:start])
            done = end + 1
        start = text.find('"', end + 1)
    parts.append(text[done:])
    return "".join(parts)
