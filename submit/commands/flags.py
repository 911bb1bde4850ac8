"""`gcnsched flags`."""

import shlex
from pathlib import Path

from click import argument, command, option


@command()
@argument("file", type=Path, help="As `submit --emit-schedules` wrote it.")
@option("--compiler", required=True, metavar="PATH", help="A clang, hipcc, llc or ld.lld.")
@option("--remarks", is_flag=True, help="Also report each schedule that applies.")
def flags(file: Path, compiler: str, remarks: bool) -> None:
    """Print the arguments that make a compiler apply a schedule file."""
    from scheduler_core.schedule_file import read_schedules
    from submit.schedules.links import link_to
    from worker.plugin.build import plugin_for
    from worker.plugin.host import find_host

    read_schedules(file)  # a bad file is refused before the plug-in is built
    host = find_host(compiler)
    link = link_to(plugin_for(host), file)
    print(shlex.join(host.flags(link, remarks=remarks)))
