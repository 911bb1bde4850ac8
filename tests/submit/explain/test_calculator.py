import json
from random import Random

import pytest
from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.target.processors import subtarget
from submit.explain.calculator import Usage, calculate
from tests.support.cli import gcnsched

FIELDS = {"vgpr": "vgprs", "agpr": "agprs", "sgpr": "sgprs", "lds": "lds_bytes"}


def occupancy(arguments, **options):
    return gcnsched("occupancy", *arguments.split(), **options)


def test_json_alone_goes_to_stdout():
    result = json.loads(occupancy("--mcpu gfx900 --workgroup-size 513,1024 --json -").stdout)
    assert (result["range"], result["achieved"]) == ([7, 10], 10)
    assert (result["limited_by"], result["next_wave"]) == ("hardware", None)


def test_the_text_gives_the_limiter_the_hardware_figure_and_every_cut(tmp_path):
    file = tmp_path / "out.json"
    done = occupancy(f"--mcpu gfx90a --vgprs 90 --lds 13100 --workgroup-size 256 --json {file}")
    assert done.stdout.splitlines() == [
        "gfx90a, wave64: 5 of 8 waves per EU, limited by LDS",
        "LDS and work-groups of 256 allow 5",
        "  the hardware allocates LDS in whole blocks, which gives 4",
        "For 6 waves:",
        "  cut VGPRs by 10, from 90 to 80",
        "  cut LDS bytes by 2178, from 13100 to 10922",
    ]
    assert json.loads(file.read_text())["hardware_achieved"] == 4


def test_wave_size_and_cu_mode():
    arguments = "--mcpu gfx1100 --wave-size 64 --cu-mode --lds 65536 --workgroup-size 384 --json -"
    result = json.loads(occupancy(arguments).stdout)
    assert (result["wave_size"], result["achieved"]) == (64, 3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--mcpu gfx90", "unknown GPU 'gfx90'; did you mean"),
        ("--mcpu gfx900 --wave-size 32", "no waves of 32 lanes"),
        ("--mcpu gfx900 --workgroup-size 64-128", "takes LO or LO,HI"),
    ],
)
def test_bad_arguments_get_one_line(arguments, cause):
    done = occupancy(arguments, status=2)
    assert cause in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)


@pytest.mark.parametrize(
    ("usage", "cause"),
    [
        (Usage(agprs=1), "has no AGPRs"),
        (Usage(vgprs=257), "0 to 256 VGPRs"),
        (Usage(sgprs=-1), "SGPRs in a wave, not -1"),
        (Usage(lds_bytes=65537), "0 to 65536 bytes"),
        (Usage(workgroup_size=(256, 64)), "not 256,64"),
    ],
)
def test_impossible_counts_are_refused(usage, cause):
    with pytest.raises(InputError, match=cause):
        calculate(subtarget("gfx900"), usage)


@pytest.mark.parametrize("mcpu", ["gfx700", "gfx802", "gfx908", "gfx942", "gfx1010", "gfx1100"])
def test_the_cuts_reach_the_next_wave_and_none_could_be_smaller(mcpu):
    random, target = Random(mcpu), subtarget(mcpu)
    cuts = 0
    for _ in range(200):
        usage = Usage(
            vgprs=random.randint(1, 256),
            agprs=random.randint(0, 256) if mcpu == "gfx908" else 0,
            sgprs=random.randint(1, 96),
            lds_bytes=random.randint(0, 65536) >> random.randint(0, 6),
            workgroup_size=tuple(sorted(random.randint(1, 1024) for _ in range(2))),
        )
        step = calculate(target, usage).next_wave
        if step is None:
            continue
        changed = replace(usage, **{FIELDS[cut.resource]: cut.at_most for cut in step.cuts})
        if step.workgroup_size:
            changed = replace(changed, workgroup_size=(step.workgroup_size, step.workgroup_size))
        assert calculate(target, changed).achieved >= step.waves
        for cut in step.cuts:
            one_more = replace(changed, **{FIELDS[cut.resource]: cut.at_most + 1})
            assert calculate(target, one_more).achieved < step.waves
            cuts += 1
    assert cuts > 100


def test_a_unified_file_is_cut_as_a_whole():
    result = calculate(subtarget("gfx942"), Usage(vgprs=61, agprs=70))
    (cut,) = result.next_wave.cuts
    assert (result.achieved, result.limited_by) == (3, "agpr")
    assert (cut.resource, cut.now, cut.at_most) == ("vector", 134, 128)
