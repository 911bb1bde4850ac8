"""`gcnsched flags`."""

import shlex
from pathlib import Path

from click import argument, command, option

from submit.commands import options as shared


@command()
@argument("file", type=Path, help="As `submit --emit-schedules` wrote it.")
@option(
    "--compiler",
    required=True,
    type=shared.program,
    metavar="PATH",
    help="A clang, hipcc, llc or ld.lld.",
)
@option("--remarks", is_flag=True, help="Also report each schedule that applies.")
def flags(file: Path, compiler: Path, remarks: bool) -> None:
    """Print the arguments that make a compiler apply a schedule file."""
    from scheduler_core.schedule_file import read_schedules
    from submit.schedules.links import link_to
    from submit.support.console import warn
    from worker.llvm.program import find_program, identify
    from worker.plugin.build import linker_objection, plugin_for
    from worker.plugin.host import loading_flags

    read_schedules(file)  # a bad file is refused before the plug-in is built
    host = identify(find_program(compiler))
    link = link_to(plugin_for(host), file)
    objection = linker_objection(host) if host.kind == "clang" else None
    if objection:
        warn(f"these flags apply no schedule under -fgpu-rdc or LTO: {objection}")
    print(shlex.join(loading_flags(host.kind, link, remarks=remarks, links=not objection)))
