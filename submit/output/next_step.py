"""The `explain` command for one function of a run."""

import shlex
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from submit.report import RunInfo

OWN_COMPILER: Final = "llvm"  # for `--against`, in place of a result file


def explain_arguments(
    run: "RunInfo", module: str, name: str, mcpu: str, strategy: str
) -> list[str]:
    path, *choice = run.input_of(module)
    options = [*choice, "--mcpu", mcpu, "--strategy", strategy, *run.input_options]
    options += ["--verify"] * run.options.verify
    options += [f"--llc-arg={flag}" for flag in run.options.llc_args]
    looks_like_option = path.startswith("-") or name.startswith("-")
    return [*options, "--", path, name] if looks_like_option else [path, name, *options]


def explain_command(run: "RunInfo", *function: str, against: str | None = None) -> str:
    """`function` is its module, symbol, GPU and strategy."""
    words = explain_arguments(run, *function)
    end = words.index("--") if "--" in words else len(words)
    words[end:end] = ["--against", against] if against else []
    return shlex.join(["gcnsched", "explain", *words])
