"""What both the options of a command and the work behind it must know."""

from typing import Final

DEFAULT_TABLE_ROWS: Final = 15
OWN_COMPILER: Final = "llvm"  # for `explain --against`, in place of a result file
# By what follows clang's -O: the level of its code generation.
OPT_LEVELS: Final = {"1": 1, "2": 2, "3": 3, "s": 2, "z": 2, "g": 1, "fast": 3}
