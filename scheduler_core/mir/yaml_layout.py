"""Rewrites the YAML of hand-written MIR in the layout that llc prints.

Our readers find documents and keys by that layout alone, which is what makes them quick. YAML
allows more: a document without its `---`, an empty one, an indented one, a space before a key's
colon, and a comment after its value.
"""

import re
from typing import Final

_START: Final = re.compile(r"---(?:\s|$)")
_START_OF_IR: Final = re.compile(r"--- +\|")
_END: Final = re.compile(r"\.\.\.(?:\s|$)")
_SPACED_KEY: Final = re.compile(r"^(\w+) +:")
_COMMENTED_VALUE: Final = re.compile(r"""((?:name|body): +(?:'.*?'|".*?"|\S+)) +#.*""")
_IR_INDENTATION: Final = 2


def in_printed_layout(text: str) -> tuple[str, list[int]]:
    """The new text, and the numbers of the lines that were added. Every other line stays one."""
    lines: list[str] = []
    added: list[int] = []
    for document in _documents(text.split("\n")):
        if _START_OF_IR.match(document[0]):
            lines += ["--- |", *_ir_lines(document[1:])]
        elif not any(_is_content(line) for line in document):
            # llc passes over an empty document, and so must whoever looks for the markers.
            lines += [f"# {line}" if _is_marker(line) else line for line in document]
        else:
            if not _START.match(document[0]):
                lines.append("---")
                added.append(len(lines))
            lines += _function_lines(document)
    return "\n".join(lines), added


def _documents(lines: list[str]) -> list[list[str]]:
    """Cuts before each `---` and after each `...`."""
    documents: list[list[str]] = [[]]
    for line in lines:
        if _START.match(line):
            documents.append([])
        documents[-1].append(line)
        if _END.match(line):
            documents.append([])
    return [document for document in documents if document]


def _ir_lines(lines: list[str]) -> list[str]:
    """Indents the IR as llc does. A YAML comment at its end becomes a comment of the IR."""
    depth = min([_indentation(line) for line in lines if _is_content(line)], default=0)
    margin = " " * _IR_INDENTATION
    moved: list[str] = []
    for line in lines:
        if line.startswith("#"):
            moved.append(f"{margin}; {line}")
        else:
            moved.append(margin + line[depth:] if depth and _indentation(line) >= depth else line)
    return moved


def _function_lines(lines: list[str]) -> list[str]:
    depth = min([_indentation(line) for line in lines if _is_content(line)])
    return [_plain_key(line[min(depth, _indentation(line)) :]) for line in lines]


def _plain_key(line: str) -> str:
    if line.startswith(" "):
        return line
    line = _SPACED_KEY.sub(r"\1:", line)
    commented = _COMMENTED_VALUE.fullmatch(line)
    return commented[1] if commented else line


def _is_marker(line: str) -> bool:
    return bool(_START.match(line) or _END.match(line))


def _is_content(line: str) -> bool:
    is_comment = line.lstrip().startswith("#") or line.startswith("%YAML")
    return bool(line.strip()) and not is_comment and not _is_marker(line)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" "))
