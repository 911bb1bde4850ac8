"""A paused llc and its forks, held against llc run from the start."""

import re
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

from scheduler_core.driver.figures import estimate_in_order
from scheduler_core.options import Options
from tests.support.llc import tool
from tests.support.processes import wrapped_llc
from tests.support.tiny import ABORTS_LLVM, KERNEL, one_shard, tiny_module
from tools.corpus import lto_module
from worker.compilers.plugin import ForkingCompiler, PluginCompiler
from worker.errors import LlvmError
from worker.llvm.discovery import find_toolchain, open_locator
from worker.plugin.llc import plugin_in
from worker.protocol import Job, Shard
from worker.stages.clocks import KernelClocks
from worker.stages.evaluate import evaluate_shard
from worker.stages.schedule import ScheduledShard

EXAMPLES = Path(__file__).parents[3] / "examples"
JOB = Job(options=Options(strategies=("max-ilp",)), verify=True)
# LLVM does not schedule this. The code of two is more than its buffer for stdout holds.
UNSCHEDULED = KERNEL.replace("#0 {{", "#0 noinline optnone {{")
MODULES = {
    "two kernels": (EXAMPLES / "gemm.ll").read_text(),
    "calls": (EXAMPLES / "shading.ll").read_text(),
    "nothing to schedule": tiny_module(extra=UNSCHEDULED.format(name="a")),
    "code before the pause": tiny_module(
        extra="".join(UNSCHEDULED.format(name=name) for name in "ab") + KERNEL.format(name="c")
    ),
}


@pytest.fixture(scope="module")
def llc():
    return find_toolchain(None, verify=True)


def forking(llc, shard, resources):
    return ForkingCompiler(plugin_in(llc), shard, (), resources)


def shard_of(llc, name, job):
    mcpu = re.search('"target-cpu"="(.*?)"', MODULES[name])[1]
    return replace(one_shard(llc, MODULES[name], job, mcpu), route="plugin")


def texts(module):
    """A compile that stops early has allocated no callee."""
    return [re.sub(r"CustomRegMask\(.*?\)", "csr_amdgpu", each.text) for each in module.documents]


def measured(scheduled, functions):
    return {
        name: estimate_in_order(scheduled.model_of(document), order)
        for name, (document, order) in functions.items()
    }


@pytest.mark.parametrize("name", MODULES)
def test_each_fork_gives_what_a_whole_compile_gives(llc, name, request):
    resources = ExitStack()
    request.addfinalizer(resources.close)
    shard = shard_of(llc, name, JOB)
    whole = PluginCompiler(plugin_in(llc), shard, (), resources)
    module, identities = lowered = whole.lower()
    scheduled = ScheduledShard(shard, JOB, lowered, llc, whole, KernelClocks({})).schedule()
    orders, none = scheduled.orders(scheduled.printed["max-ilp"]), scheduled.orders({})
    with resources:
        forks = forking(llc, shard, resources)
        assert (texts(forks.lower()[0]), forks.lower()[1]) == (texts(module), identities)
        assert forks.lower()[0].header == module.header
        assert measured(scheduled, forks.llvm_schedule()) == measured(
            scheduled, whole.llvm_schedule()
        )
        ours = forks.finish(orders, "around schedulers").assembly
        assert ours == whole.finish(orders, "after every pass").assembly
        assert ours == forks.finish(orders, "after every pass").assembly
        for flag in ("-amdgpu-sched-strategy=iterative-minreg", "-amdgpu-use-amdgpu-trackers"):
            assert forks.direct([flag]).assembly == whole.direct([flag]).assembly
        assert forks.finish(none, "never").assembly == whole.direct().assembly
        assert forks.direct().assembly == whole.direct().assembly
    assert name != "two kernels" or ours != whole.direct().assembly


@pytest.mark.parametrize(
    ("seed", "program", "level", "flags"),
    [
        (1, "llc-22", 3, ()),
        (2, "llc-22", 1, ()),
        (3, "llc-22", 2, ("-global-isel",)),
        (4, "clang-22", 3, ()),
    ],
)
def test_selecting_all_functions_first_changes_no_byte(seed, program, level, flags):
    """The module has deep calls, recursion, indirect calls and LDS in callees."""
    toolchain, text = open_locator(tool(program)), lto_module.generate(40, seed, "gfx90a")
    whole = Shard(module="m", mcpu="gfx90a", kind="ir", code=text.encode(), units=(), label="m")
    shard = replace(whole, opt_level=level)
    with ExitStack() as resources:
        forks = ForkingCompiler(plugin_in(toolchain), shard, flags, resources)
        assert forks.direct().assembly == toolchain.run(text, shard.target, flags).stdout
        assert len(forks.direct().functions) > 20


def test_the_verifier_is_spared_only_the_functions_without_an_order(llc, request):
    """LLVM's verifier passes over a function whose MIR says `failsVerification: true`."""
    resources = ExitStack()
    request.addfinalizer(resources.close)
    shard = shard_of(llc, "two kernels", JOB)
    library = plugin_in(llc).library
    flags = [f"-load={library}", "-gcnsched-verify-orders"]
    compiler = PluginCompiler(plugin_in(llc), shard, flags, resources)
    lowered = forking(llc, shard, resources).lower()
    scheduled = ScheduledShard(shard, JOB, lowered, llc, compiler, KernelClocks({})).schedule()
    (ours, printed), (other, _) = scheduled.printed["max-ilp"].items()
    module = compiler.finish_until(scheduled.orders({ours: printed}), "-stop-after=postmisched")
    spared = {each.name: "\nfailsVerification: true" in each.text for each in module.documents}
    assert spared == {ours: False, other: True}


def test_instructions_are_selected_once_and_no_process_stays(tmp_path):
    log = tmp_path / "log"
    llc = find_toolchain(wrapped_llc(tmp_path, f'echo "$*" >>{log}'), verify=True)
    job = replace(JOB, options=Options(strategies=("none", "max-occupancy", "max-ilp")))
    shard = shard_of(llc, "two kernels", job)
    plugin_in(llc)
    log.write_text("")
    before = psutil.Process().children(recursive=True)
    rows = evaluate_shard(shard, job, llc).rows
    assert [bool(row.final and row.llvm_stages and row.timing.compile_seconds) for row in rows] == [
        True
    ] * 6
    assert len(log.read_text().splitlines()) == 1
    assert psutil.Process().children(recursive=True) == before


def test_emitted_mir_assumes_nothing_of_the_registers_that_llvm_gave_a_callee(llc):
    job = replace(JOB, emit_mir=True)
    files = evaluate_shard(shard_of(llc, "calls", job), job, llc).files
    assert [(b"SI_CALL" in mir, b"CustomRegMask" in mir) for mir in files.values()] == [
        (True, False)
    ] * 2


@pytest.mark.parametrize("others", [(), ("first",)])
def test_a_fatal_error_before_or_after_the_pause_has_its_cause(llc, others):
    shard = one_shard(llc, tiny_module(*others, extra=ABORTS_LLVM), JOB)
    with ExitStack() as resources, pytest.raises(LlvmError, match="Cannot select") as raised:
        forking(llc, shard, resources)
    assert raised.value.suspect == "aborts"
