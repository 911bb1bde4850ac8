"""Built files of newer ROCm and LLVM, written here after their published layouts."""

import json
import struct
from contextlib import suppress
from random import Random

import msgpack
import pytest
import zstandard

from scheduler_core.errors import InputError
from submit.inputs.containers.unpack import unpack
from tests.support.cli import gcnsched, submit
from tests.support.examples import FOLDER
from tests.support.llc import CASES, tool
from tests.support.replay import run
from worker.code.code_object import read_code_object

SPIR_V = b"\x03\x02\x23\x07" + bytes(16)


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    """Code objects of one kernel, by GPU."""
    folder, objects = tmp_path_factory.mktemp("code"), {}
    for gpu, major in (("gfx90a", 22), ("gfx11-generic", 22), ("gfx940", 19)):
        flags = "-x hip -O3 -nogpuinc -nogpulib --offload-device-only --no-gpu-bundle-output"
        flags += " -mcode-object-version=6" * (major == 22)
        source = FOLDER / "src" / "saxpy.hip"
        run(
            tool(f"clang-{major}"),
            *flags.split(),
            f"--offload-arch={gpu}",
            "-c",
            source,
            "-o",
            folder / gpu,
        )
        objects[gpu] = (folder / gpu).read_bytes()
    return objects


def kpack(images, scheme="zstd-per-kernel"):
    toc, spans, body = {}, [], struct.pack("<I", len(images)) * (scheme != "none")
    for ordinal, ((binary, gpu), image) in enumerate(images.items()):
        toc.setdefault(binary, {})[gpu] = {"type": "hsaco", "ordinal": ordinal}
        spans.append({"offset": 64 + len(body), "size": len(image)})
        frame = zstandard.compress(image)
        body += image if scheme == "none" else struct.pack("<I", len(frame)) + frame
    layout = {"blobs": spans} if scheme == "none" else {"zstd_offset": 64, "zstd_size": len(body)}
    index = msgpack.packb({"format_version": 1, "toc": toc, "compression_scheme": scheme} | layout)
    return struct.pack("<4sIQ48x", b"KPAK", 1, 64 + len(body)) + body + index


def offload_binary(images):
    """Of version 2, with an entry for each triple and GPU."""
    entries, rest, start = b"", b"", 32 + 40 * len(images)
    for (triple, gpu), image in images.items():
        table = start + len(rest)
        words = [each.encode() + b"\0" for each in ("triple", triple, "arch", gpu)]
        at = [table + 48 + len(b"".join(words[:n])) for n in range(5)]
        rest += struct.pack("<6Q", at[0], at[1], len(triple), at[2], at[3], len(gpu))
        rest += b"".join(words) + image
        entries += struct.pack("<HHI4Q", 1, 4, 0, table, 2, at[4], len(image))
    header = struct.pack("<4sI3Q", b"\x10\xff\x10\xad", 2, start + len(rest), 32, len(images))
    return header + entries + rest


def modules(report):
    return {(row["module"], row["mcpu"]) for row in report["functions"]}


@pytest.mark.parametrize("scheme", ["none", "zstd-per-kernel"])
def test_a_library_has_the_kernels_of_its_kpack_archives(code, scheme, tmp_path):
    (tmp_path / "lib").mkdir()
    library, marker = tmp_path / "lib" / "libk.so", tmp_path / "marker"
    paths = ["../.kpack/k_@GFXARCH@.kpack"]
    marker.write_bytes(msgpack.packb({"kpack_search_paths": paths, "kernel_name": "lib/libk.so"}))
    run(tool("clang-22"), "-shared", "-x", "c", "/dev/null", "-o", library)
    run(tool("llvm-objcopy-22"), f"--add-section=.rocm_kpack_ref={marker}", library)
    assert "install ROCm's package for your GPU" in gcnsched("submit", library, status=2).stderr

    (tmp_path / ".kpack").mkdir()
    for gpu in ("gfx90a", "gfx940"):
        images = {("lib/libk.so#0", gpu): code[gpu], ("lib/other.so#0", gpu): code[gpu]}
        (tmp_path / ".kpack" / f"k_{gpu}.kpack").write_bytes(kpack(images, scheme))
    assert modules(submit(library)) == {("libk.so", "gfx90a"), ("libk.so", "gfx940")}
    names = {name for name, _ in modules(submit(tmp_path / ".kpack" / "k_gfx90a.kpack"))}
    assert names == {"k_gfx90a.kpack(lib/libk.so)", "k_gfx90a.kpack(lib/other.so)"}


def test_two_kpack_libraries_have_the_regressions_of_their_code_objects(tmp_path):
    flags = "-x hip -O3 -nogpuinc -nogpulib --offload-device-only --no-gpu-bundle-output -c"
    for side, padding in (("old", 8), ("new", 0)):
        (folder := tmp_path / side).mkdir()
        source, marker = CASES / "slow" / "bank_conflict.hip", folder / "marker"
        choices = f"-DPAD={padding}", "--offload-arch=gfx950", source
        run(tool("clang-22"), *flags.split(), *choices, "-o", folder / "k")
        images = {("libk.so#0", "gfx950"): (folder / "k").read_bytes()}
        (folder / "gfx950.kpack").write_bytes(kpack(images))
        paths = ["@GFXARCH@.kpack"]
        marker.write_bytes(msgpack.packb({"kpack_search_paths": paths, "kernel_name": "libk.so"}))
        run(tool("clang-22"), "-shared", "-x", "c", "/dev/null", "-o", folder / "libk.so")
        run(tool("llvm-objcopy-22"), f"--add-section=.rocm_kpack_ref={marker}", folder / "libk.so")

    def hurt(name):
        files = [tmp_path / f"{side}.json" for side in ("old", "new")]
        for file in files:
            gcnsched("submit", file.with_suffix("") / name, "--json", file)
        found = json.loads(gcnsched("compare", *files, "--json=-", status=1).stdout)["hurt"]
        return [(each["name"], each["metrics"]) for each in found]

    assert hurt("libk.so") == hurt("k")


@pytest.fixture
def mixed(code):
    images = {("amdgcn-amd-amdhsa", gpu): image for gpu, image in code.items()}
    images["spirv64-amd-amdhsa", "amdgcnspirv"] = SPIR_V
    images["amdgcn-amd-amdhsa", "gfx9999"] = code["gfx90a"].replace(b"gfx90a", b"gfx99f")
    return offload_binary(images)


def test_an_entry_that_cannot_be_used_costs_only_itself(code, mixed, tmp_path):
    (tmp_path / "k").write_bytes(mixed)
    report = submit(tmp_path / "k")
    assert {gpu for _, gpu in modules(report)} == code.keys()
    spir_v, unknown = report["run"]["warnings"]
    assert "SPIR-V" in spir_v
    assert "gfx9999" in unknown
    assert modules(submit(tmp_path / "k", "--mcpu=gfx1100")) == {("k", "gfx11-generic")}


def test_damage_gives_an_input_error_and_nothing_else(code, mixed):
    images = {("k", gpu): image for gpu, image in code.items()}
    random, forms = Random(1), set()
    for whole in (mixed, kpack(images), kpack(images, "none")):
        for _ in range(1500):
            data = bytearray(whole[: random.choice([len(whole), random.randrange(len(whole))])])
            for _ in range(random.randint(1, 4) * (len(data) > 8)):
                near = random.randrange(4, min(260, len(data)))
                data[random.choice([near, -near])] = random.choice([0, 255, random.randrange(256)])
            for payload in unpack(bytes(data)):
                forms.add(payload.form)
                if payload.form == "code-object":
                    with suppress(InputError):
                        read_code_object(payload.data)
    assert {"damaged", "code-object"} <= forms


def test_julias_dump_has_one_row_with_the_figures_of_its_assembly(tmp_path):
    ir = """target triple = "amdgcn-amd-amdhsa"
    define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {
      %bad = icmp slt i32 %n, 0
      br i1 %bad, label %fail, label %pass
    fail:
      store i32 1, ptr addrspace(1) %p
      call void @llvm.amdgcn.endpgm()
      unreachable
    pass:
      store i32 %n, ptr addrspace(1) %p
      ret void
    }
    """
    (tmp_path / "k_1.opt.ll").write_text(ir)
    (tmp_path / "k_1.unopt.ll").write_text(ir.replace("amdgcn.endpgm", "julia.pgcstack"))
    run(tool("llc-19"), "-mcpu=gfx1100", tmp_path / "k_1.opt.ll", "-o", tmp_path / "k_1.asm")
    (row,) = submit(tmp_path, "--verify")["functions"]
    (own,) = submit(tmp_path / "k_1.asm")["functions"]
    assert (row["module"], row["mcpu"]) == ("k_1.opt.ll", "gfx1100")
    assert row["llvm"]["sgpr"] == own["llvm"]["sgpr"]
    assert row["final"]["time"]
