"""`gcnsched explain`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from scheduler_core.options import Options, Strategy
from submit.commands import options as shared
from submit.status import EXIT_FINDINGS
from worker.messages import Job


def register(app: typer.Typer) -> None:
    app.command()(explain)


def explain(
    input: Annotated[str, Argument(metavar="INPUT", help="Anything that `submit` reads.")],
    function: Annotated[
        str, Argument(metavar="FUNCTION", help="A symbol, a demangled name, or a part of one.")
    ],
    mcpu: Annotated[str | None, Option(metavar="GPU", help="Default: the IR's target-cpu.")] = None,
    strategy: Annotated[
        Strategy, Option(metavar="NAME", help="The schedule whose peak is shown.")
    ] = "max-occupancy",
    dynamic_lds: shared.DynamicLdsOption = None,
    optimise: shared.OptimiseOption = False,
    verify: Annotated[
        bool, Option("--verify", help="Explain llc's real figures, and try cheap fixes.")
    ] = False,
    llc: shared.LlcOption = None,
    llc_arg: shared.LlcArgOption = None,
    json: Annotated[
        Path | None, Option(metavar="FILE", help="Write the explanation as JSON; - is stdout.")
    ] = None,
) -> None:
    """Say why a function has its occupancy, and what would raise it."""
    import msgspec

    from submit.console import tell
    from submit.explain import explanation
    from submit.explain.subject import Failed
    from submit.files import STDOUT, write_output
    from submit.outputs import Outputs, check_outputs

    check_outputs(Outputs(json=json, table_rows=0), [input])
    question = explanation.Question(
        input=input,
        function=function,
        job=Job(
            options=Options(strategies=(strategy,)), verify=verify, llc_args=(*(llc_arg or ()),)
        ),
        mcpu=mcpu,
        llc=llc,
        dynamic_lds_bytes=dynamic_lds,
        optimise=optimise,
    )
    try:
        answer = explanation.explain(question)
    except Failed as failure:
        tell(f"{function} failed: {failure}")
        raise typer.Exit(EXIT_FINDINGS) from None
    if json:
        write_output(json, msgspec.json.encode(answer) + b"\n")
    if json != STDOUT:
        print(explanation.render(answer))
