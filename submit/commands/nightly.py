"""`gcnsched nightly`."""

from pathlib import Path

from click import argument, command, option

from submit.commands.options import REDIS_VARIABLE


@command()
@argument("manifest", type=Path, metavar="MANIFEST.toml", help="The suites and gates.")
@option("--suite", multiple=True, metavar="NAME", help="Only this suite; may be repeated.")
@option("--accept", metavar="REASON", help="Run nothing: make the last night the new baseline.")
@option(
    "--history", type=Path, metavar="DIR", help="Keep the nights here, whatever the manifest says."
)
@option(
    "--redis",
    envvar=REDIS_VARIABLE,
    metavar="URL",
    help="Publish each suite's metrics here, and run cluster suites on its workers.",
)
def nightly(
    manifest: Path,
    suite: tuple[str, ...],
    accept: str | None,
    history: Path | None,
    redis: str | None,
) -> int:
    """Run a manifest's suites, and hold each against its last good night."""
    from submit.nightly.suites import Suites

    suites = Suites(manifest, suite, redis, history)
    return suites.run() if accept is None else suites.accept(accept)
