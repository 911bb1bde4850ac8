"""Triton 3.9 makes its code with a newer LLVM than the one that takes our orders."""

import json
import re
from collections import Counter

import pytest

from gcnsched_triton.replay import assembler_messages
from scheduler_core.schedule_file import read_schedules
from tests.support.cli import rows_by_name, submit
from tests.support.llc import CASES
from tests.support.toolchains import run_triton, with_triton

RELEASED = CASES.parent / "stored" / "schedules-2" / "triton.schedules"
SOFTPLUS = 'over_floats(softplus, "gfx942", 8192, 8)'
MOMENTS = 'over_floats(moments, "gfx1250", 1024)'
PRODUCTS = 'over_floats(halved_products, "gfx90a", 256)'
PLAIN_SUMS = 'over_floats(moments, "gfx1100", 4096)'


def compiled(cache, *kernels, file=None):
    """The fate and the assembly of each, and what the process has warned of."""
    program = f"import gcnsched_triton; gcnsched_triton.install({str(file)!r})\n" if file else ""
    program += f"import json; kernels = [{', '.join(kernels)}]\n"
    program += "print(json.dumps([(getattr(k.metadata, 'gcnsched', None), k.asm['amdgcn'])"
    done = run_triton(cache, program + " for k in kernels]))")
    return json.loads(done.stdout), done.stderr


def arithmetic(assembly):
    """How often each floating-point operation is done, whatever its encoding."""
    found = Counter()
    for packed, name in re.findall(r"(?m)^\tv_(pk_)?([a-z]+)_f32", assembly):
        found[re.sub(r"rev$|(?<=^fma)\w+", "", name)] += 2 if packed else 1
    return found


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    cache = tmp_path_factory.mktemp("ordinary")
    codes, _ = compiled(cache, SOFTPLUS, MOMENTS, PRODUCTS)
    return cache, [assembly for _, assembly in codes]


@pytest.fixture(scope="module")
def searched(ordinary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("searched")
    outputs = "--emit-schedules", folder / "s", "--emit-asm", folder, "--objective=occupancy"
    return folder, rows_by_name(submit(ordinary[0], *outputs, env=with_triton()))


def test_a_math_function_keeps_tritons_own_arithmetic(ordinary, searched, tmp_path):
    folder, rows = searched
    assert (rows["softplus"]["schedule"], rows["softplus"]["final"]["proof"]) == (
        "written",
        "equal",
    )
    ((fate, assembly),), _ = compiled(tmp_path, SOFTPLUS, file=folder / "s")
    assert fate == "applied"
    assert arithmetic(assembly) == arithmetic(ordinary[1][0])


def test_a_product_that_is_rounded_to_16_bits_keeps_the_sign_of_its_zero(ordinary, searched):
    folder, rows = searched
    row = rows["halved_products"]
    assert row["final"]["proof"] == "equal"
    for assembly in (ordinary[1][2], (folder / row["asm"]).read_text()):
        assert re.findall(r"v_fma_mixlo_f16 .*, (\S+)", assembly) == ["neg(0)"]


def test_nothing_is_searched_for_a_gpu_whose_workarounds_the_older_llvm_lacks(searched):
    folder, rows = searched
    assert any("left to Triton's scheduler" in note for note in rows["moments"]["notes"])
    assert "moments" not in [line.name for line in read_schedules(folder / "s")]


def test_the_hook_applies_the_right_released_order_and_refuses_the_wrong_ones(ordinary, tmp_path):
    codes, warnings = compiled(tmp_path, SOFTPLUS, MOMENTS, PLAIN_SUMS, file=RELEASED)
    assert [fate for fate, _ in codes] == ["refused", "refused", "applied"]
    assert [assembly for _, assembly in codes[:2]] == ordinary[1][:2]
    assert "the assembler says of our code: kernel 'moments' does not begin with" in warnings
    assert warnings.count("--emit-schedules") == 2


def test_only_the_assemblers_own_warnings_count():
    said = "warning: failed to meet occupancy\ngcnsched: assembling\nx:7:1: warning: bad start\n"
    assert assembler_messages(said) == ("bad start",)
