"""`gcnsched occupancy`."""

import re
from typing import Annotated

import typer
from typer import Option

from scheduler_core.errors import InputError
from submit.commands.options import JsonOption


def register(app: typer.Typer) -> None:
    app.command()(occupancy)


def occupancy(
    mcpu: Annotated[str, Option(metavar="GPU", help="Such as gfx90a.")],
    vgprs: Annotated[int, Option(metavar="N", help="VGPRs in a wave.")] = 0,
    agprs: Annotated[int, Option(metavar="N", help="AGPRs in a wave.")] = 0,
    sgprs: Annotated[int, Option(metavar="N", help="SGPRs, the reserved ones included.")] = 0,
    lds: Annotated[int, Option(metavar="BYTES", help="LDS of one work-group.")] = 0,
    workgroup_size: Annotated[
        str, Option(metavar="LO[,HI]", help="One work-group size, or a range of them.")
    ] = "1,1024",
    wave_size: Annotated[
        int | None, Option(metavar="32|64", help="Default: 32 from gfx10 on, else 64.")
    ] = None,
    cu_mode: Annotated[
        bool, Option("--cu-mode", help="From gfx10 on: keep a work-group on one CU, not a WGP.")
    ] = False,
    json: JsonOption = None,
) -> None:
    """Calculate the waves per EU, what limits them, and what to cut for one more."""
    import msgspec

    from scheduler_core.target.processors import subtarget
    from submit.calculator import Usage, calculate, describe
    from submit.files import STDOUT, write_output

    features = ["+wavefrontsize64"] * (wave_size == 64) + ["+cumode"] * cu_mode
    target = subtarget(mcpu, ",".join(features))
    if wave_size not in (None, target.wave_size):
        raise InputError(f"{target.name} has no waves of {wave_size} lanes")
    sizes = _parse_sizes(workgroup_size)
    usage = Usage(vgprs=vgprs, agprs=agprs, sgprs=sgprs, lds_bytes=lds, workgroup_size=sizes)
    result = calculate(target, usage)
    if json is not None:
        write_output(json, msgspec.json.encode(result) + b"\n")
    if json != STDOUT:
        print(describe(result))


def _parse_sizes(text: str) -> tuple[int, int]:
    match = re.fullmatch(r" *([0-9]{1,9}) *(?:, *([0-9]{1,9}) *)?", text)
    if match is None:
        raise InputError(f"--workgroup-size takes LO or LO,HI, such as 64,256, not {text!r}")
    return int(match[1]), int(match[2] or match[1])
