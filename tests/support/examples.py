"""The modules of examples/, each lowered by llc once in a test process."""

import re
from functools import cache
from pathlib import Path

from tests.support.llc import lower

FOLDER = Path(__file__).parents[2] / "examples"
EXAMPLES = sorted(path.stem for path in FOLDER.glob("*.ll"))


def example_ir(name):
    """The text and its GPU."""
    text = (FOLDER / f"{name}.ll").read_text()
    return text, re.search(r'"target-cpu"="(\w+)"', text)[1]


@cache
def example_mir(name):
    text, mcpu = example_ir(name)
    return lower(text, mcpu), mcpu
