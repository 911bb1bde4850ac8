"""Signs that a file has lost its content, where reading it would give no error."""

import os
import re
from typing import Final

from submit.inputs.builds.source_file import SUFFIXES
from submit.inputs.containers.unpack import could_be_ours
from submit.inputs.content import BUNDLE_MAGIC, Data, map_file

_CLAIMS_TO_BE_CODE: Final = re.compile(r"\.(?:o|obj|a|so|hsaco|co|hipfb)(?:\.gz|\.zst)?$")
_LONGEST_MAGIC: Final = len(BUNDLE_MAGIC)


def is_wiped(name: str, data: Data) -> bool:
    """Whether an object or a library is empty, cut within its first bytes, or starts with zeros.

    Other content that we do not know, such as a linker's script, is no sign of damage.
    """
    has_no_start = len(data) < _LONGEST_MAGIC or not any(data[:_LONGEST_MAGIC])
    return has_no_start and _CLAIMS_TO_BE_CODE.search(name) is not None


def is_unrecognisable(path: str) -> bool:
    """Whether a file that once had kernels is still there, and is no input of any kind now."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as stream:
            data = map_file(stream)
    except OSError:
        return True
    return not data if path.endswith((*SUFFIXES, ".py")) else not could_be_ours(data)
