"""`gcnsched nightly`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def register(app: typer.Typer) -> None:
    app.command()(nightly)


def nightly(
    manifest: Annotated[Path, Argument(metavar="MANIFEST.toml", help="The suites and gates.")],
    suite: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this suite; may be repeated.")
    ] = None,
    accept: Annotated[
        str | None,
        Option(metavar="REASON", help="Run nothing: make the last night the new baseline."),
    ] = None,
    history: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the nights here, whatever the manifest says.")
    ] = None,
    redis: Annotated[
        str | None,
        Option(
            metavar="URL",
            envvar="GCNSCHED_REDIS",
            help="Publish each suite's metrics here, and run cluster suites on its workers.",
        ),
    ] = None,
) -> None:
    """Run a manifest's suites, and hold each against its last good night."""
    from submit.nightly.suites import Suites

    suites = Suites(manifest, suite or (), redis, history)
    raise typer.Exit(suites.run() if accept is None else suites.accept(accept))
