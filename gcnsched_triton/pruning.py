"""Drops the configurations that the model finds slow, before autotuning times any on the GPU."""

import json
import subprocess
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


def prune(keep: int = 4) -> Callable[[Any], Any]:
    """A decorator for the result of `triton.autotune`, which then times only `keep` of them."""
    if keep < 1:
        raise ValueError("keep must be at least 1")

    def decorate(tuner: Any) -> Any:
        tuner.early_config_prune = partial(_best, tuner, tuner.early_config_prune, keep)
        return tuner

    return decorate


def modelled_times(kernels: Sequence[Any], grids: Sequence[Sequence[int]] = ()) -> list[float]:
    """The modelled seconds of compiled kernels that do one job; infinite if one cannot launch.

    With their `grids`, each is that of its launch. Without, they are scaled to equal output.
    """
    with TemporaryDirectory(prefix="gcnsched-") as folder:
        options = []
        for number, kernel in enumerate(kernels):
            # Each gets a symbol of its own, since launches are given by name.
            name, file = kernel.metadata.name, Path(folder, f"{number}.amdgcn")
            file.write_text(_renamed(kernel.asm["amdgcn"], name, f"k{number}"))
            options.append(f"--dynamic-lds=^k{number}$={kernel.metadata.shared}")
            if grids:
                options.append(f"--grid=^k{number}$={'x'.join(map(str, grids[number]))}")
        command = [sys.executable, "-P", "-m", "submit", "submit", folder, "--json=-", *options]
        done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=folder)
    if done.returncode != 0:
        raise ValueError(done.stderr.strip())
    figures = {row["name"]: row["llvm"] for row in json.loads(done.stdout)["functions"]}
    found = [figures[f"k{number}"] for number in range(len(kernels))]
    launches = [each["can_launch"] and each["launch"] for each in found]
    most = max((each["written_bytes"] for each in launches if each), default=0)

    def seconds(launch: dict[str, float]) -> float:
        written = launch["written_bytes"]
        return launch["seconds"] * (most / written if written and not grids else 1)

    return [seconds(each) if each else inf for each in launches]


def _renamed(assembly: str, old: str, new: str) -> str:
    for form in ("\n{}:", ".amdhsa_kernel {}\n", " {}\n", " {}.kd\n"):
        assembly = assembly.replace(form.format(old), form.format(new))
    return assembly


def _best(
    tuner: Any, earlier: Any, keep: int, configs: list[Any], named: dict[str, Any], **given: Any
) -> list[Any]:
    configs = list(earlier(configs, named, **given) if earlier else configs)
    if len(configs) <= keep:
        return configs
    compiled = {}
    for number, config in enumerate(configs):
        keywords = given | config.all_kwargs()
        try:
            kernel = tuner.fn.run(*named.values(), **keywords | {"warmup": True})
            grid = keywords["grid"]
            compiled[number] = kernel, grid(named | keywords) if callable(grid) else grid
        except Exception:  # autotuning reports or skips it, as it would without us
            continue
    try:
        times = modelled_times(*zip(*compiled.values(), strict=True)) if compiled else []
    except (ValueError, OSError) as error:
        warnings.warn(f"gcnsched: no configuration is pruned: {error}", stacklevel=1)
        return configs
    ranked = [number for _, number in sorted(zip(times, compiled, strict=True))]
    return [each for at, each in enumerate(configs) if at in ranked[:keep] or at not in compiled]
