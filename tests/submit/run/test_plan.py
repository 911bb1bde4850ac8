import pytest

from scheduler_core.errors import InputError
from submit.request import Request
from submit.run.plan import plan
from tests.support.cli import stable_rows, submit
from tests.support.sharding import TRIPLE, printed, source
from tests.support.tiny import tiny_module
from tools.corpus.lto_module import generate
from worker.protocol import Job

KERNEL = TRIPLE + "define amdgpu_kernel void @k() {\n  ret void\n}\n"


def test_labels_are_safe_and_distinct_whatever_the_modules_are_called():
    names = ["a/b.ll", "a_b.ll", "A_B.ll", "../../x", "-rf", "$(x) \n.ll", "é" * 300]
    labels = [shard.label for shard in plan([source(KERNEL, name) for name in names], Job())]
    assert len({label.lower() for label in labels}) == len(names)
    for label in labels:
        folder, number = label.split("/")
        assert number == "0"
        assert folder[0] not in ".-"
        assert folder.isascii()
        assert len(folder) < 200
        assert not set(folder) & set("$( \n")


def test_the_first_shard_comes_before_the_next_module_is_read():
    modules = iter([source(KERNEL, "a"), source(KERNEL, "b")])
    assert next(plan(modules, Job())).module == "a"
    assert next(modules).name == "b"


def test_a_small_kernel_gets_no_shard_of_its_own_with_a_copy_of_a_large_callee():
    def function(head, stores, calls=""):
        body = "  store volatile i32 0, ptr addrspace(1) null\n" * stores
        return f"define {head}() {{\n{body}{calls}  ret void\n}}\n"

    call = "  call void @callee()\n"
    small = function("amdgpu_kernel void @small", 1, call)
    large = function("amdgpu_kernel void @large", 2000, call)
    for callers in (small + large, large + small):
        text = printed(TRIPLE + function("void @callee", 2000) + callers)
        (home,) = (s for s in plan([source(text)], Job(verify=True)) if "small" in s.functions)
        assert "callee" in home.functions


def test_a_bad_pattern_is_refused():
    with pytest.raises(InputError, match="--function: not a regular expression"):
        Request(inputs=(), function="(")


@pytest.mark.parametrize("options", [(), ("--verify",)])
def test_rows_are_the_same_in_the_smallest_and_the_largest_shards(tmp_path, options):
    path = tmp_path / "lto.ll"
    count = 24 if options else 60
    path.write_text(printed(generate(functions=count, seed=5)))
    smallest, largest = (
        stable_rows(submit(path, "--no-cache", "--shard-cost", cost, *options))
        for cost in (0, 10**9)
    )
    assert [row["status"] for row in smallest] == ["ok"] * count
    assert smallest == largest


def test_a_caller_has_the_same_row_when_its_callee_is_not_selected():
    clobbers = (
        'define void @heavy() #0 {\n  call void asm sideeffect "", "~{v100}"()\n  ret void\n}\n'
    )
    text = tiny_module("k", extra=clobbers).replace(
        "  ret void", "  call void @heavy()\n  ret void", 1
    )
    _, whole = stable_rows(submit("-", "--no-cache", stdin=text))
    assert stable_rows(submit("-", "--no-cache", "--function=^k$", stdin=text)) == [whole]
    assert whole["fixed_registers"]["callee"] == "heavy"
