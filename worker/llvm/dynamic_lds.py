"""Recognises LDS whose size only the launch gives, which LLVM counts as 0 bytes."""

import re
from typing import Final

_UNSIZED_ARRAY: Final = re.compile(r" = external [a-z_ ]*addrspace\(3\) global \[0 x ")


def uses_dynamic_lds(text: str) -> bool:
    """Whether this IR, or the IR inside this MIR, declares such an array."""
    return _UNSIZED_ARRAY.search(text) is not None
