"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Final

from typer import Option

DEFAULT_TABLE_ROWS: Final = 15

DynamicLdsOption = Annotated[
    int | None, Option(min=0, max=1 << 31, metavar="BYTES", help="LDS given at launch.")
]
OptimiseOption = Annotated[
    bool, Option("--optimise", "--optimize", help="Run LLVM's -O3 passes on IR first.")
]
LlcOption = Annotated[
    Path | None, Option(metavar="PATH", help="Use this llc in place of the embedded LLVM.")
]
LlcArgOption = Annotated[
    list[str] | None, Option(metavar="ARG", help="A flag for every llc run; may be repeated.")
]
JsonOption = Annotated[
    Path | None, Option("--json", metavar="FILE", help="Write the result file; - is stdout.")
]
HtmlOption = Annotated[
    Path | None, Option("--html", metavar="FILE", help="Write an HTML report; - is stdout.")
]
EmitMirOption = Annotated[
    Path | None,
    Option("--emit-mir", metavar="DIR", help="Write each shard's MIR before and after."),
]
EmitAsmOption = Annotated[
    Path | None,
    Option("--emit-asm", metavar="DIR", help="Write our schedules' assembly. Implies --verify."),
]
ReproducersOption = Annotated[
    Path | None,
    Option(
        "--reproducers",
        metavar="DIR",
        help="Where to save functions that fail. Default: ~/.cache/gcnsched/reproducers.",
    ),
]
TopOption = Annotated[int, Option("--top", min=0, metavar="N", help="Rows in the table.")]
