"""What is cut from text that leaves this machine: folders, and what a compiler said of a source.

A compiler quotes a macro's value whole, in pieces, or as a number that it has computed from it. No
search for the value finds all of these, so only the position of its message is kept.
"""

import os
import re
from pathlib import Path
from typing import Final

from worker.errors import CANNOT_RUN, COMMAND_FAILED, NO_PLAN

CUT: Final = "..."

# The back end quotes the text of an `error` attribute, which a macro may have made.
_ATTRIBUTE: Final = r"declared with .\w+. attribute|marked .dontcall-\w+."
_COMPILER_WORDS: Final = re.compile(
    rf"({COMMAND_FAILED}|{CANNOT_RUN}|{NO_PLAN}|{_ATTRIBUTE}): ([^:\n]+:\d+:\d+(?=: ))?.*",
    re.DOTALL,
)
# The pattern starts with the slash and then looks back, which is quick in a page's megabytes.
_FOLDERS: Final = re.compile(
    r"""
    /(?: (?<![^\s'"`=(\[,:;@]/)                  # it starts a word,
       | (?<=-[A-Z]/)(?<![\w.]-[A-Z]/)           # or follows an option such as -I,
       | (?<=-isystem/) | (?<=file:///) | (?<=\\[nt]/) )
    (?: [^/\s"]+ (?: (?<![:;,'.])[ ]+ [^/\s"]+ )* /+ )*   # a folder's name may have spaces
    (?=[\w.~@+\\])
    """,
    re.VERBOSE,
)
_DEPTH_OF_A_PROJECT: Final = 3  # as of /home/user, whose first part is the root


def redacted(text: str) -> str:
    """One message or name, fit for a page or a comment."""
    return without_folders(without_compiler_words(text))


def without_compiler_words(message: str) -> str:
    """`its command failed: k.hip:3:9: error: ...` becomes `its command failed at k.hip:3:9`."""
    return _COMPILER_WORDS.sub(lambda cut: " at ".join(filter(None, cut.groups())), message)


def without_folders(text: str) -> str:
    """Cuts each absolute path down to its file's name. JSON stays valid."""
    return _FOLDERS.sub(f"{CUT}/", text)


def seen_from(folder: Path, path: str) -> str:
    """A path for a command on a page, which is to be run in that folder.

    The way to a far place would spell out its absolute path, so that gets only its name.
    """
    if not os.path.isabs(path):
        return path
    shared = Path(os.path.commonpath([folder, path]))
    is_near = len(shared.parts) >= _DEPTH_OF_A_PROJECT or shared == folder != folder.parent
    return os.path.relpath(path, folder) if is_near else f"{CUT}/{os.path.basename(path)}"
