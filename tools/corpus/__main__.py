"""Build a corpus: `python -m tools.corpus OUT` writes OUT/FAMILY/NAME.GPU.bc (.ll for Triton).

It takes about three CPU minutes. Downloads are kept, and finished modules are not built again.
What it builds is other people's code: never commit it.
"""

import argparse
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from tools.corpus.held_out import HELD_OUT
from tools.corpus.recipes import CLANG, Recipe, Workshop
from tools.corpus.standard import STANDARD


def build(
    recipes: Sequence[Recipe], families: Collection[str], root: Path, workshop: Workshop
) -> None:
    root.mkdir(parents=True, exist_ok=True)
    workshop.cache.mkdir(parents=True, exist_ok=True)
    for family in dict.fromkeys(recipe.family for recipe in recipes if recipe.family in families):
        for recipe in recipes:
            if recipe.family == family:
                recipe.build(root, workshop)
        print(f"{family}: {len(list((root / family).iterdir()))} modules", flush=True)


def main() -> None:
    families = sorted({recipe.family for recipe in STANDARD})
    parser = argparse.ArgumentParser(prog="python -m tools.corpus", description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--held-out", action="store_true", help="the set that is never tuned on")
    parser.add_argument("--only", nargs="+", choices=families, default=families)
    parser.add_argument("--clang", default=CLANG, help="for the OpenCL families")
    parser.add_argument("--cache", type=Path, help="for downloads; default: OUT/.cache")
    arguments = parser.parse_args()
    if shutil.which(arguments.clang) is None:
        parser.error(f"{arguments.clang} is not installed")
    root = arguments.out.resolve()
    workshop = Workshop((arguments.cache or root / ".cache").resolve(), arguments.clang)
    build(HELD_OUT if arguments.held_out else STANDARD, arguments.only, root, workshop)


if __name__ == "__main__":
    main()
