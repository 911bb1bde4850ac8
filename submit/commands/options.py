"""Options that several commands take."""

from pathlib import Path
from typing import Final

from click import IntRange, option

from submit.support.defaults import DEFAULT_TABLE_ROWS

COUNT: Final = IntRange(0, 1 << 31)
REDIS_VARIABLE: Final = "GCNSCHED_REDIS"

dynamic_lds = option("--dynamic-lds", type=COUNT, metavar="BYTES", help="LDS given at launch.")
optimise = option(
    "--optimise", "--optimize", is_flag=True, help="Run LLVM's -O3 passes on IR first."
)
llc = option("--llc", type=Path, metavar="PATH", help="Use this llc in place of the embedded LLVM.")
llc_arg = option(
    "--llc-arg", multiple=True, metavar="ARG", help="A flag for every llc run; may be repeated."
)
json = option("--json", type=Path, metavar="FILE", help="Write the result as JSON; - is stdout.")
html = option("--html", type=Path, metavar="FILE", help="Write an HTML report; - is stdout.")
emit_mir = option(
    "--emit-mir", type=Path, metavar="DIR", help="Write each shard's MIR before and after."
)
emit_asm = option(
    "--emit-asm", type=Path, metavar="DIR", help="Write our schedules' assembly. Implies --verify."
)
reproducers = option(
    "--reproducers",
    type=Path,
    metavar="DIR",
    help="Where to save functions that fail. Default: ~/.cache/gcnsched/reproducers.",
)
top = option(
    "--top", type=IntRange(0), default=DEFAULT_TABLE_ROWS, metavar="N", help="Rows in each table."
)
required_redis = option(
    "--redis",
    required=True,
    envvar=REDIS_VARIABLE,
    metavar="URL",
    help=f"redis://, rediss:// or unix://. {REDIS_VARIABLE} keeps a password out of `ps`.",
)
