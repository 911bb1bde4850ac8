"""The commands that take a comparison's worst regression further."""

import shlex
from collections.abc import Iterator

from submit.compare.model import Comparison
from submit.output.next_step import explain_command


def next_steps(comparison: Comparison) -> Iterator[tuple[str, str]]:
    regressions = [each for each in comparison.hurt if each.regression]
    old, new, files = comparison.old, comparison.new, comparison.files
    if change := next((each for each in regressions if not each.error), None):
        against = files[0] if files and change.basis != "estimate" else None
        function = change.module, change.name, change.mcpu, change.strategy
        yield "Next", explain_command(new, *function, against=against)
    compilers = {(each.llvm_build, each.options.llc_args) for each in (old, new)}
    if regressions and files and len(compilers) > 1 and comparison.basis in ("llvm", "shipped"):
        change = regressions[0]
        options = f"--mcpu={change.mcpu}", f"--module={change.module}", "-o", "reduced.ll"
        yield (
            "For a bug report",
            shlex.join(["gcnsched", "reduce", *options, "--", *files, change.name]),
        )
