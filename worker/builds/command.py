"""One command of a build, or the one that compiles a lone source file."""

from pathlib import Path
from typing import NamedTuple

from worker.builds.launchers import compiler_position


class Command(NamedTuple):
    directory: Path
    source: Path
    arguments: list[str]  # the compiler first, or else its launchers
    is_from_database: bool = False

    @property
    def compiler(self) -> str:
        word = self.arguments[compiler_position(self.arguments, self.directory)]
        return str(self.directory / word) if "/" in word else word

    @property
    def start(self) -> list[str]:
        """The arguments before the compiler's first option."""
        words, compiler = self.arguments, compiler_position(self.arguments, self.directory)
        options = (at for at in range(compiler + 1, len(words)) if words[at].startswith("-"))
        return words[: next(options, None)]

    @property
    def output(self) -> str:
        words = self.arguments[len(self.start) :]
        return words[words.index("-o") + 1] if "-o" in words[:-1] else ""
