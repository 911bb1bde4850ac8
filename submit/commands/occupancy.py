"""`gcnsched occupancy`."""

import re
from pathlib import Path

from click import command, option

from scheduler_core.errors import InputError
from submit.commands import options as shared


@command()
@option("--mcpu", required=True, metavar="GPU", help="Such as gfx90a.")
@option("--vgprs", default=0, metavar="N", help="VGPRs in a wave.")
@option("--agprs", default=0, metavar="N", help="AGPRs in a wave.")
@option("--sgprs", default=0, metavar="N", help="SGPRs, the reserved ones included.")
@option("--lds", default=0, metavar="BYTES", help="LDS of one work-group.")
@option(
    "--workgroup-size",
    default="1,1024",
    metavar="LO[,HI]",
    help="One work-group size, or a range of them.",
)
@option("--wave-size", type=int, metavar="32|64", help="Default: 32 from gfx10 on, else 64.")
@option("--cu-mode", is_flag=True, help="From gfx10 on: keep a work-group on one CU, not a WGP.")
@shared.json
def occupancy(
    mcpu: str,
    vgprs: int,
    agprs: int,
    sgprs: int,
    lds: int,
    workgroup_size: str,
    wave_size: int | None,
    cu_mode: bool,
    json: Path | None,
) -> None:
    """Calculate the waves per EU, what limits them, and what to cut for one more."""
    import msgspec

    from scheduler_core.target.processors import subtarget
    from submit.explain.calculator import Usage, calculate, describe
    from submit.support.files import STDOUT, write_output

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
