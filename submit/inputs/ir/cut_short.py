"""Signs that IR text has lost its end, though LLVM still reads it."""

import re
from typing import Final

CUT_SHORT: Final = "is it truncated?"

_USED_GROUP: Final = re.compile(r"\nde(?:fine|clare) [^\n]*\)[^\n()#]* #(\d+)")
_DEFINED_GROUP: Final = re.compile(r"\n\s*attributes +#(\d+)")


def lost_attributes(text: str) -> list[str]:
    """A warning if functions name attributes that never come. LLVM takes those to be empty."""
    if lost := set(_USED_GROUP.findall(text)).difference(_DEFINED_GROUP.findall(text)):
        return [f"does not define the attributes #{min(lost, key=int)}; {CUT_SHORT}"]
    return []


def has_its_end(text: str) -> bool:
    """For a module with no function. Compilers end each with metadata."""
    return "\n!" in text
