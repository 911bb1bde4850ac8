"""What can keep a function from more waves."""

from typing import Literal

Limiter = Literal["vgpr", "agpr", "sgpr", "lds", "workgroup", "bound", "attribute", "hardware"]
# "unbounded" is the largest work-group, which a kernel without a launch bound must allow for.
BudgetSource = Literal["hardware", "unbounded", "workgroup", "waves-per-eu", "num-vgpr"]
