"""The `explain` command for one function of a run."""

import shlex

from submit.report import RunInfo


def explain_command(run: RunInfo, module: str, name: str, mcpu: str, strategy: str) -> str:
    path, *choice = run.input_of(module)
    options = [*choice, "--mcpu", mcpu, "--strategy", strategy, *run.input_options]
    options += ["--verify"] * run.options.verify
    options += [f"--llc-arg={flag}" for flag in run.options.llc_args]
    looks_like_option = path.startswith("-") or name.startswith("-")
    words = [*options, "--", path, name] if looks_like_option else [path, name, *options]
    return shlex.join(["gcnsched", "explain", *words])
