"""Options that several commands take."""

from pathlib import Path
from typing import Final

from click import Choice, IntRange, option

from submit.support.defaults import DEFAULT_TABLE_ROWS, OPT_LEVELS

COUNT: Final = IntRange(0, 1 << 31)
REDIS_VARIABLE: Final = "GCNSCHED_REDIS"

dynamic_lds = option("--dynamic-lds", type=COUNT, metavar="BYTES", help="LDS given at launch.")
optimise = option(
    "--optimise", "--optimize", is_flag=True, help="Run LLVM's optimiser on IR first."
)
opt_level = option(
    "-O",
    "--opt-level",
    type=Choice(list(OPT_LEVELS)),
    callback=lambda _context, _option, name: OPT_LEVELS.get(name),
    metavar="LEVEL",
    help="The build's, as in -O2. Default: what the IR records, or else 3.",
)
llc = option("--llc", type=Path, metavar="PATH", help="Use this llc in place of the embedded LLVM.")
llc_arg = option(
    "--llc-arg", multiple=True, metavar="ARG", help="A flag for every llc run; may be repeated."
)
route = option(
    "--route",
    type=Choice(["plugin", "mir"]),
    help="How --verify hands llc our order. Default: the plug-in, if it can be built.",
)
json = option("--json", type=Path, metavar="FILE", help="Write the result as JSON; - is stdout.")
html = option("--html", type=Path, metavar="FILE", help="Write an HTML report; - is stdout.")
emit_mir = option(
    "--emit-mir", type=Path, metavar="DIR", help="Write each shard's MIR before and after."
)
emit_asm = option(
    "--emit-asm", type=Path, metavar="DIR", help="Write our schedules' assembly. Implies --verify."
)
emit_schedules = option(
    "--emit-schedules",
    type=Path,
    metavar="FILE",
    help="Write the orders that beat LLVM's, for `flags`. Implies --verify and --strategy best.",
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
