"""The optimisation levels of a compile."""

from typing import Final

# By what follows clang's -O: the level of its code generation.
OPT_LEVELS: Final = {"1": 1, "2": 2, "3": 3, "s": 2, "z": 2, "g": 1, "fast": 3}
