"""What went wrong with the inputs. A file that cannot be used is reported, and the others run."""

from collections.abc import Iterable

from msgspec import Struct

from scheduler_core.errors import Damaged, Unusable


class Problems(Struct):
    """One line each, starting with the file."""

    errors: list[str] = []
    warnings: list[str] = []
    damaged: list[str] = []  # only the names, of files and modules that may have lost functions


class FileOutcome:
    """What became of one file."""

    def __init__(self, problems: Problems) -> None:
        self.fruitful = False  # it gave a module, or an error that says why not
        self._problems = problems
        self._skipped: dict[tuple[str, str], None] = {}
        self._warned: set[str] = set()

    def accept(self, origin: str, warnings: Iterable[str]) -> None:
        self.fruitful = True
        lines = [f"{origin}: {warning}" for warning in warnings]
        self._problems.warnings += [line for line in lines if line not in self._warned]
        self._warned.update(lines)

    def refuse(self, origin: str, error: Exception) -> None:
        if isinstance(error, Damaged):
            self._problems.damaged.append(origin)
        if isinstance(error, Unusable):
            self._skipped[origin, str(error)] = None
            return
        self.fruitful = True
        line = f"{origin}: {error.strerror if isinstance(error, OSError) else error}"
        if line not in self._problems.errors[-1:]:  # a library has many images of each GPU
            self._problems.errors.append(line)

    def report_skipped(self, as_errors: bool) -> None:
        if as_errors:
            self._problems.errors += [f"{origin}: {cause}" for origin, cause in self._skipped]
        else:
            self._problems.warnings += [
                f"{origin}: skipped: {why}" for origin, why in self._skipped
            ]
