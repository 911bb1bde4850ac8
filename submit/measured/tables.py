"""Traces that are tables: the CSV files of three profilers, `times.csv`, and rocprofv3's SQLite."""

import csv
import io
import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import IO, Any, Final

import webencodings

from scheduler_core.errors import InputError
from submit.measured.tally import Tally, Times, shape_of

# Titles in lower case and without separators. The first of each list that a table has is taken.
_NAME: Final = ("kernelname", "kernel", "name")
_DURATION: Final = ("nanoseconds", "durationns", "duration")
_START: Final = ("starttimestamp", "beginns", "start")
_END: Final = ("endtimestamp", "endns", "end")
_GROUP: Final = ("workgroupsize{}", "workgroup{}", "wgr{}")
_GRID: Final = ("gridsize{}", "grid{}", "grd{}")
# LDS_Block_Size is left out: rocprofv3 takes it from the code object, without the launch's.
_LDS: Final = ("groupsegmentsize", "ldssize", "ldsperworkgroup", "lds")
_NOT_LAUNCHES: Final = ("countername", "domain", "calls")
_GROUPED: Final = re.compile(r"\d{1,3}(?:[ ,\xa0\u202f']\d{3})+(?:\.\d*)?")
_GPU: Final = re.compile(r"\bgfx[0-9a-f]{3,4}\b")
_FROM_TABLES: Final = """
    SELECT s.kernel_name, d.* FROM "rocpd_kernel_dispatch{0}" d
    JOIN "rocpd_info_kernel_symbol{0}" s ON s.id = d.kernel_id
"""


class NoTrace(InputError):
    """A sound file with no launch in it. A profiler leaves many beside its trace."""


def read_csv(stream: IO[bytes], tally: Tally) -> None:
    encoding = webencodings.decode(stream.read(4), "utf-8", "ignore")[1].name
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding, errors="replace", newline="")
    header = text.readline(1 << 16).lstrip("\ufeff")
    if header.lower().startswith("sep="):  # a spreadsheet's
        header = text.readline(1 << 16)
    delimiter = max(",;\t", key=header.count)
    try:
        titles = next(csv.reader([header], delimiter=delimiter, skipinitialspace=True), [])
        rows = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
        if "agenttype" in map(_plain, titles):
            tally.gpus.update(gpu for row in rows for gpu in _GPU.findall(" ".join(row)))
            raise NoTrace("it lists GPUs, and no launches")
        _read_rows(titles, rows, tally, has_decimal_comma=delimiter == ";")
    except csv.Error as error:
        raise InputError(f"it is cut short or damaged: {error}") from None


def read_database(path: Path, tally: Tally) -> None:
    """The tables have changed between releases, and the view `kernels` has not."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            names = [name for (name,) in database.execute("SELECT name FROM sqlite_master")]
            endings = {n.removeprefix("rocpd_kernel_dispatch") for n in names if _is_dispatches(n)}
            queries = [_FROM_TABLES.format(e) for e in ([""] if "" in endings else sorted(endings))]
            if not (queries or "kernels" in names):
                raise NoTrace("a database without rocprofv3's launches")
            for query in ["SELECT * FROM kernels"] if "kernels" in names else queries:
                rows = database.execute(query)
                _read_rows([each[0] for each in rows.description], rows, tally)
            for table in (n for n in names if re.fullmatch(r"rocpd_info_agent[_0-9a-f]*", n)):
                agents = database.execute(f'SELECT name FROM "{table}"')
                tally.gpus.update(_GPU.findall(" ".join(str(name) for (name,) in agents)))
    except sqlite3.Error as error:
        raise InputError(f"it is cut short or damaged: {error}") from None


def _is_dispatches(name: str) -> bool:
    return re.fullmatch(r"rocpd_kernel_dispatch[_0-9a-f]*", name) is not None


def _read_rows(
    titles: list[str], rows: Iterable[Sequence[Any]], tally: Tally, has_decimal_comma: bool = False
) -> None:
    columns = {_plain(title): at for at, title in reversed(list(enumerate(titles)))}

    def find(names: Iterable[str]) -> list[int]:
        return [columns[name] for name in names if name in columns][:1]

    def axes(forms: Sequence[str]) -> list[int]:
        each = [at for axis in "xyz" for at in find(form.format(axis) for form in forms)]
        return each or find(form.format("") for form in forms)

    def number(cell: Any) -> float:
        try:
            return int(cell) if isinstance(cell, str) else cell + 0
        except ValueError:
            text = (
                cell.replace(".", "").replace(",", ".")
                if has_decimal_comma and "," in cell
                else cell
            )
            return float(re.sub(r"[^\d.]", "", text) if _GROUPED.fullmatch(text) else text)

    name, ends, group, grid = find(_NAME), find(_START) + find(_END), axes(_GROUP), axes(_GRID)
    duration, lds = find(_DURATION), find(_LDS)
    if not name or not (duration or len(ends) == 2) or find(_NOT_LAUNCHES):
        raise NoTrace("it has no columns for a kernel's name and the time of each launch")

    @lru_cache(maxsize=1 << 14)
    def times_of(cells: tuple[Any, ...]) -> Times:
        sizes = [0 if cell in ("", None) else int(number(cell)) for cell in cells[2:]]
        items = sizes[len(group) : len(group) + len(grid)]
        return tally.times(
            str(cells[0]), shape_of(sizes[: len(group)], items, sizes[-1] if lds else None)
        )

    key = itemgetter(*name, *name, *group, *grid, *lds)
    for count, row in enumerate(rows, 2):
        if len(row) < len(titles) or not row[name[0]]:
            if any(row):
                raise InputError(f"it is cut short or damaged: row {count:,} lacks columns")
            continue
        if not duration and "E+" in str(row[ends[0]]).upper():
            raise InputError(
                "a spreadsheet has rounded its timestamps; give the file as it was made"
            )
        try:
            time = (
                number(row[duration[0]])
                if duration
                else number(row[ends[1]]) - number(row[ends[0]])
            )
            times_of(key(row)).add(time)
        except InputError:
            raise
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"it is cut short or damaged: row {count:,}: {error}") from None


def _plain(title: str) -> str:
    return re.sub(r"[^a-z]", "", title.lower())
