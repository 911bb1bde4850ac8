"""What can keep a function from more waves."""

from typing import Literal

Limiter = Literal["vgpr", "agpr", "sgpr", "lds", "workgroup", "attribute", "hardware"]
