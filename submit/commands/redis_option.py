"""The `--redis` option of the commands that cannot do without one."""

from typing import Annotated

import typer

RedisUrl = Annotated[
    str,
    typer.Option(
        "--redis",
        envvar="GCNSCHED_REDIS",
        metavar="URL",
        help="redis://, rediss:// or unix://. The variable keeps a password out of `ps`.",
    ),
]
