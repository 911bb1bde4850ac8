"""The `gcnsched` command: its subcommands, and the exit status for each kind of error."""

import io
import sys
from typing import NoReturn

import click

import scheduler_core
from scheduler_core.errors import InputError
from submit.commands import compare, explain, exporter, nightly, occupancy, runs, submit, worker
from submit.status import EXIT_BAD_INPUT, EXIT_INTERRUPTED, EXIT_NO_SERVICE
from worker.errors import ServiceError

_CORE = "compiled" if scheduler_core.COMPILED else "uncompiled"


# Each command imports its own machinery as it starts, which keeps `--help` quick. For the same
# reason this is plain click: typer and its pydantic would add a quarter of a second to every run.
@click.group(
    commands=[
        submit.submit,
        explain.explain,
        compare.compare,
        nightly.nightly,
        occupancy.occupancy,
        worker.worker,
        exporter.exporter,
        runs.runs,
        runs.status,
        runs.results,
        runs.cancel,
    ],
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "show_default": True,
    },
)
@click.version_option(scheduler_core.__version__, message=f"gcnsched %(version)s ({_CORE} core)")
def gcnsched() -> None:
    """Occupancy analysis and instruction scheduling for AMD GPU kernels."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(gcnsched.main(prog_name="gcnsched", standalone_mode=False))
    except click.ClickException as usage:
        usage.show()
        sys.exit(usage.exit_code)
    except InputError as error:
        _fail(str(error), EXIT_BAD_INPUT)
    except ServiceError as error:
        _fail(str(error), EXIT_NO_SERVICE)
    except click.Abort as abort:
        if not isinstance(abort.__cause__, KeyboardInterrupt):  # click takes EOFError for one too
            raise
        sys.exit(EXIT_INTERRUPTED)


def _fail(message: str, status: int) -> NoReturn:
    from submit.console import tell

    tell(message)
    sys.exit(status)
