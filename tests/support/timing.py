"""The timing model on assembly or IR that a test writes."""

from functools import cache

from scheduler_core.model.kernel import KernelModel
from tests.support.core import analyse
from tests.support.llc import lower, run_llc


@cache
def _empty_kernel(mcpu):
    return KernelModel(analyse("---\nname: f\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n", mcpu))


def usages(mcpu, lines):
    text = "".join(f"{line}\n" if line.startswith(".L") else f"\t{line}\n" for line in lines)
    return _empty_kernel(mcpu).compiled(text)


def clocks_each(mcpu, *lines, case="cached"):
    """What one more repeat of these lines adds, for a wave that is alone."""
    few, many = (getattr(usages(mcpu, lines * count), case).alone for count in (20, 40))
    return (many - few) / 20


def compiled(ir, mcpu):
    """The model of a module's only kernel, and llc's assembly for it."""
    return KernelModel(analyse(lower(ir, mcpu), mcpu)), run_llc(ir, mcpu).stdout
