"""Compiled code as an input, against llc's remarks and llvm-readelf."""

import gzip
import json
import random
import subprocess

import psutil
import pytest
import zstandard

from scheduler_core.errors import InputError
from submit.inputs.containers.unpack import unpack
from submit.report import read_report
from submit.run.plan import plan
from tests.support.cli import COMMAND, gcnsched, rows_by_name, submit
from tests.support.examples import example_ir
from tests.support.llc import CASES, remarks, tool
from tests.support.replay import run
from tests.support.tiny import tiny_module
from tools.conformance.code_objects import as_noted, noted
from worker.code.code_object import read_code_object
from worker.protocol import Job

BUILT = {
    "object": "--no-offload-new-driver",
    "new-driver": "--offload-new-driver",
    "compressed": "--offload-compress",
    "bundle": "--offload-device-only",
    **{f"version-{version}": f"-mcode-object-version={version}" for version in (4, 5, 6)},
}
FIGURES = {
    "Occupancy": "occupancy",
    "TotalSGPRs": "sgpr",
    "VGPRs Spill": "vgpr_spills",
    "SGPRs Spill": "sgpr_spills",
    "ScratchSize": "scratch_bytes",
    "LDS Size": "lds_bytes",
}


def code_object(path, ir, mcpu):
    run(tool("llc-22"), "-O3", f"-mcpu={mcpu}", "-filetype=obj", "-o", path, stdin=ir)
    return path


def rows_of(sources):
    return [row for result in plan(sources, Job()) for row in result.rows]


def kernels(sources):
    return sorted((row.module, row.mcpu, row.name) for row in rows_of(sources))


@pytest.mark.parametrize("flags", BUILT.values(), ids=BUILT)
def test_each_form_gives_a_row_for_each_gpu(clang, load, flags):
    sources, problems = load(clang(flags))
    assert problems.errors == problems.warnings == []
    assert kernels(sources) == [(clang(flags).name, gpu, "scale") for gpu in ("gfx1100", "gfx90a")]


def test_a_stripped_library_and_its_archive_give_what_readelf_shows(clang, load, tmp_path):
    objects = [clang("-fPIC", ("gfx90a:xnack+", "gfx90a:xnack-", "gfx1100"))]
    objects.append(clang("-fPIC -Dscale=other", ("gfx1100",)))
    library, archive, result = tmp_path / "lib.so", tmp_path / "lib.a", tmp_path / "result.json"
    run(tool("ld.lld-22"), "-shared", "--strip-all", "-zmuldefs", *objects, "-o", library)
    run(tool("llvm-ar-22"), "q", archive, *objects)
    for file in (library, archive):
        gcnsched("submit", file, "--json", result)
        rows = read_report(result).functions
        assert sorted(map(as_noted, rows)) == sorted(noted(library)[0])
        assert {(row.strategy, row.before, row.after) for row in rows} == {("none", None, None)}
    assert kernels(load(library, mcpus=["gfx90a"])[0]) == [
        (f"lib.so(xnack{sign})", "gfx90a", "scale") for sign in "+-"
    ]


@pytest.mark.parametrize(
    ("ir", "mcpu"),
    [
        *map(example_ir, ("attention", "nbody", "hash", "shading")),
        ((CASES / "lds_and_waves.ll").read_text(), "gfx90a"),
        *(
            (tiny_module("k", mcpu=gpu).replace('"target-cpu"', f'{extra} "target-cpu"'), gpu)
            for gpu, extra in [
                ("gfx906", '"amdgpu-waves-per-eu"="4,5"'),
                ("gfx1100", '"amdgpu-waves-per-eu"="8,9" "target-features"="+wavefrontsize64"'),
                ("gfx1030", '"amdgpu-lds-size"="30000" "target-features"="+cumode"'),
            ]
        ),
    ],
    ids=range(8),
)
def test_figures_are_those_of_llcs_remarks(ir, mcpu, load, tmp_path):
    (module,), _ = load(code_object(tmp_path / "k.o", ir, mcpu))
    said = remarks(ir, mcpu)
    assert module.kernels
    for row in rows_of([module]):
        theirs = said[row.name]
        assert {
            label: getattr(row.llvm, key) for label, key in FIGURES.items()
        }.items() <= theirs.items()
        assert 0 <= row.llvm.vgpr - theirs["VGPRs"] < (4 if row.llvm.agpr else 1)


def test_all_the_notes_of_a_linked_object_are_read(load, tmp_path):
    parts = [code_object(tmp_path / f"{n}.o", tiny_module(n), "gfx906") for n in ("one", "two")]
    run(tool("ld.lld-22"), "-shared", *parts, "-o", tmp_path / "both")
    assert [name for *_, name in kernels(load(tmp_path / "both")[0])] == ["one", "two"]


def test_two_builds_are_a_gate_and_every_output_works(tmp_path):
    ir, mcpu = example_ir("nbody")
    bounded = ir.replace('size"="1,1024"', 'size"="1,256"')
    for name, text in (("old", bounded), ("new", ir)):
        (tmp_path / name).mkdir()
        built = code_object(tmp_path / name / "k.o", text, mcpu)
        table = gcnsched(
            "submit", built, "--json", tmp_path / f"{name}.json", "--html", tmp_path / "p"
        )
        assert "~" not in table.stdout
    done = gcnsched(
        "compare", tmp_path / "old.json", tmp_path / "new.json", "--json", "-", status=1
    )
    (hurt,) = json.loads(done.stdout)["hurt"]
    spills = remarks(ir, mcpu)["nbody"]["VGPRs Spill"]
    assert hurt["metrics"]["vgpr_spills"] == [0, spills]
    text = gcnsched("explain", built, "nbody").stdout
    assert f"It spills {spills} VGPRs" in text
    assert "need IR" in text

    (tmp_path / "k.ll").write_text(ir)
    gcnsched("submit", tmp_path / "k.ll", "--json", tmp_path / "ir.json")
    refused = gcnsched("compare", tmp_path / "new.json", tmp_path / "ir.json", status=2)
    assert "--verify" in refused.stderr


def test_launches_apply_to_compiled_kernels(tmp_path):
    built = code_object(tmp_path / "k.o", tiny_module("one", "two"), "gfx906")
    rows = rows_by_name(submit(built, "--dynamic-lds=^t=65536", "--workgroup-size=256"))
    assert [rows[name]["occupancy"]["achieved"] for name in ("one", "two")] == [10, 1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("--strip-sections", "stripped of its section headers"),
        ("--only-keep-debug", "stripped of its device code"),
        ("--rename-section=.hip_fatbin=.nv_fatbin", "NVIDIA"),
        ("--remove-section=.hip_fatbin", "no AMDGPU device code"),
    ],
)
def test_a_binary_without_usable_code_is_refused_by_cause(clang, refusal, tmp_path, change, cause):
    library = tmp_path / "lib.so"
    run(tool("ld.lld-22"), "-shared", clang("-fPIC"), "-o", library)
    run(tool("llvm-objcopy-22"), change, library)
    assert cause in refusal(library)


def test_another_gpu_needs_ir(clang, refusal):
    assert "compiled for gfx1100 and gfx90a" in refusal(clang("-fPIC"), mcpus=["gfx942"])


@pytest.mark.parametrize("flags", ["-fPIC", "--offload-device-only", "--offload-compress", ""])
def test_damage_is_an_input_error_and_nothing_worse(clang, flags):
    lone = "--offload-device-only --no-gpu-bundle-output"
    whole = (clang(flags) if flags else clang(lone, ("gfx90a",))).read_bytes()
    filled = [at for at, byte in enumerate(whole) if byte]
    rng, refused = random.Random(5), 0
    for _ in range(300):
        data = bytearray(whole[: rng.choice([len(whole)] * 5 + [rng.randrange(len(whole))])])
        for at in rng.sample(filled, 4):
            data[at : at + 1] = rng.choice([b"\0", b"\xff", rng.randbytes(1)])
        for payload in unpack(bytes(data)):
            try:
                refused += payload.form != "code-object" or not read_code_object(payload.data)
            except InputError:
                refused += 1
    assert refused > 30


def test_only_what_could_be_ours_is_unpacked(load, tmp_path):
    (tmp_path / "k.ll").write_text(tiny_module("k"))
    (tmp_path / "data.tar.zst").write_bytes(zstandard.compress(bytes(1 << 20))[:-4])
    (tmp_path / "build.log.gz").write_bytes(gzip.compress(b"make: all\n" * 9999)[:60])
    sources, problems = load(tmp_path)
    assert (len(sources), problems.errors, problems.warnings) == (1, [], [])


def test_a_file_that_unpacks_past_the_limit_is_refused_in_little_memory(tmp_path):
    frame = zstandard.compress(b"; ModuleID = 'k'\n" + b"\n" * (64 << 20))
    (tmp_path / "k.ll.zst").write_bytes(frame * 40)
    command = [*COMMAND, "submit", tmp_path / "k.ll.zst"]
    client, peak = psutil.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL), 0
    while client.poll() is None:
        peak = max(peak, client.memory_info().rss)
    assert b"larger than the limit" in client.communicate()[1]
    assert 0 < peak < 300e6
