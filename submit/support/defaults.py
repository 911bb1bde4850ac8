"""What both the options of a command and the work behind it must know."""

from typing import Final

DEFAULT_TABLE_ROWS: Final = 15
OWN_COMPILER: Final = "llvm"  # for `explain --against`, in place of a result file
