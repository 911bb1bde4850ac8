"""Every wrapping gives the module that was wrapped. Clang and LLVM's tools make the wrappings."""

import gzip
import re
import subprocess

import pytest
import zstandard

from submit.inputs import content
from tests.support.llc import run_llc, tool

DEVICE_IR = "--offload-device-only -emit-llvm"
OLD_RDC = "-fgpu-rdc --no-offload-new-driver"
NEW_RDC = "-fgpu-rdc --offload-new-driver"
CONTAINERS = {
    "bundle": f"{DEVICE_IR} --gpu-bundle-output",
    "text-bundle": f"{DEVICE_IR} --gpu-bundle-output -S",
    "compressed-bundle": f"{DEVICE_IR} --gpu-bundle-output --offload-compress",
    "old-driver": OLD_RDC,
    "new-driver": NEW_RDC,
    "new-driver-lto": f"{NEW_RDC} -flto",
}
WRAPPINGS = {
    "gzip": gzip.compress,
    "zstd": zstandard.compress,
    "two-zstd-frames": lambda data: zstandard.compress(data[:99]) + zstandard.compress(data[99:]),
    "gzip-in-zstd": lambda data: zstandard.compress(gzip.compress(data)),
}
SPELLINGS = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "utf-16": lambda data: data.replace(b"\n", b"\r\n").decode().encode("utf-16"),
    "no-final-newline": bytes.rstrip,
}


def code(source):
    """Without the order of use lists, which clang leaves out of text."""
    return re.search(r"\ndefine .*?(?=\n+(?:}|; uselistorder))", source.text, re.DOTALL)[0]


@pytest.fixture
def plain(clang, load):
    """The kernel for each GPU, from bare bitcode."""
    return {gpu: load(clang(DEVICE_IR, (gpu,)))[0][0] for gpu in ("gfx90a", "gfx1100")}


@pytest.mark.parametrize("flags", CONTAINERS.values(), ids=CONTAINERS)
def test_a_container_gives_a_module_for_each_gpu(clang, load, plain, flags):
    sources, problems = load(clang(flags))
    assert problems.errors == []
    assert {s.target.mcpu: code(s) for s in sources} == {gpu: code(s) for gpu, s in plain.items()}
    assert {source.name for source in sources} == {clang(flags).name}
    assert any("before linking" in line for line in problems.warnings) == ("-fgpu-rdc" in flags)


@pytest.mark.parametrize("flags", CONTAINERS.values(), ids=CONTAINERS)
def test_a_truncated_container_is_reported(clang, load, tmp_path, flags):
    whole = clang(flags).read_bytes()
    for size in (30, len(whole) // 3, len(whole) - 200):
        (tmp_path / "cut").write_bytes(whole[:size])
        assert len(load(tmp_path / "cut")[1].errors) == 1, size


def test_mcpu_picks_from_a_bundle_and_retargets_only_what_is_missing(clang, load):
    sources, problems = load(clang(CONTAINERS["bundle"]), mcpus=["gfx90a", "gfx942"])
    assert [(source.target.mcpu, len(source.warnings)) for source in sources] == [
        ("gfx90a", 0),
        ("gfx942", 1),
    ]
    assert "retargeted to gfx942" in problems.warnings[0]


def test_an_archive_names_its_members_and_survives_a_bad_one(clang, load, tmp_path):
    members = {
        "old.o": clang(OLD_RDC).read_bytes(),
        "broken.o": clang(OLD_RDC).read_bytes()[:500],
        "a_long_name_for_the_new_driver.o": clang(NEW_RDC).read_bytes(),
        "host.o": clang("--offload-host-only").read_bytes(),
    }
    for name, data in members.items():
        (tmp_path / name).write_bytes(data)
    command = [tool("llvm-ar-22"), "qS", "lib.a", *members, "old.o"]
    subprocess.run(command, cwd=tmp_path, check=True)
    sources, problems = load(tmp_path / "lib.a", mcpus=["gfx90a"])
    assert [source.name for source in sources] == [
        "lib.a(old.o)",
        "lib.a(a_long_name_for_the_new_driver.o)",
        "lib.a(old.o#2)",
    ]
    assert problems.errors == [f"{tmp_path}/lib.a(broken.o): truncated or damaged ELF file"]
    assert any("lib.a(host.o): skipped" in line for line in problems.warnings)


@pytest.mark.parametrize("form", ["bitcode", "ir", "mir"])
def test_compression_and_line_ends_change_nothing(clang, plain, load, tmp_path, form):
    text = plain["gfx90a"].text
    data = {
        "bitcode": lambda: clang(DEVICE_IR, ("gfx90a",)).read_bytes(),
        "ir": text.encode,
        "mir": lambda: run_llc(text, "gfx90a", "-stop-before=machine-scheduler").stdout.encode(),
    }[form]()
    path = tmp_path / "misleading.txt"
    path.write_bytes(data)
    expected = load(path)
    assert len(expected[0]) == 1
    for name, change in (WRAPPINGS if form == "bitcode" else WRAPPINGS | SPELLINGS).items():
        path.write_bytes(change(data))
        assert load(path) == expected, name


@pytest.mark.parametrize("name", ["gzip", "zstd"])
def test_compressed_data_is_refused_when_cut_short_or_too_large(
    plain, refusal, tmp_path, monkeypatch, name
):
    data = plain["gfx90a"].text.encode()
    path = tmp_path / "k.ll.z"
    path.write_bytes(WRAPPINGS[name](data)[:-10])
    assert re.match(f"truncated.* {name} data", refusal(path))
    monkeypatch.setattr(content, "MAX_BYTES", 1 << 20)
    path.write_bytes(WRAPPINGS[name](data + b"\n" * (1 << 20)))
    assert refusal(path).startswith("larger than the limit of 1 MiB")
