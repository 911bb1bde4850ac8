"""The `gcnsched` command: its subcommands, and the exit status for each kind of error."""

import io
import sys
from typing import Annotated, NoReturn

import typer

from scheduler_core.errors import InputError
from submit.commands import compare, explain, exporter, nightly, occupancy, runs, submit, worker
from submit.status import EXIT_BAD_INPUT, EXIT_INTERRUPTED, EXIT_NO_SERVICE
from worker.errors import ServiceError

# Plain help, because importing rich would take longer than all the rest of `--help`.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
submit.register(app)
worker.register(app)
runs.register(app)
exporter.register(app)
occupancy.register(app)
explain.register(app)
compare.register(app)
nightly.register(app)


def _print_version(wanted: bool) -> None:
    if wanted:
        import scheduler_core

        core = "compiled" if scheduler_core.COMPILED else "uncompiled"
        print(f"gcnsched {scheduler_core.__version__} ({core} core)")
        raise typer.Exit


@app.callback()
def _gcnsched(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Occupancy analysis and instruction scheduling for AMD GPU kernels."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="gcnsched")
    except InputError as error:
        _fail(str(error), EXIT_BAD_INPUT)
    except ServiceError as error:
        _fail(str(error), EXIT_NO_SERVICE)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)


def _fail(message: str, status: int) -> NoReturn:
    from submit.console import tell

    tell(message)
    sys.exit(status)
