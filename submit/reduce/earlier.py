"""What an earlier `reduce` has left in the output file."""

import re
from pathlib import Path

from scheduler_core.text import code_text
from submit.reduce import interesting
from submit.reduce.case import Case
from submit.reduce.driver import settings_of
from submit.support.files import is_regular


def earlier_result(case: Case, output: Path) -> str | None:
    """The module in the file, if it shows this very case and is no larger than the function."""
    try:
        text = code_text(output.read_bytes()) if is_regular(output) else ""
    except OSError:
        return None
    module = re.sub(r"\A(?:;.*\n|\n)+", "", text)
    before, now = (len(interesting.instructions_in(each)) for each in (case.module, module))
    is_of_use = 0 < now <= before and interesting.is_interesting(module, settings_of(case))
    return module if is_of_use else None
