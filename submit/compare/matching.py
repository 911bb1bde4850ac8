"""Which function of the old run is which function of the new one.

Rules run from the surest to the boldest. A rule pairs two functions only if no other unpaired
function, on either side, has the same key.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from typing import Final

from msgspec import Struct

from scheduler_core.results import Row
from submit.support.names import demangle, short_name

# What linkers and LTO append to make a local symbol unique.
_UNIQUE_SUFFIX: Final = re.compile(r"(\.(llvm|__uniq|intern|static)\.[0-9a-f]+)+$")
_VERSION: Final = re.compile(r"(?<=\.so)(\.\d+)+|[-_.]v?\d+(\.\d+)+")
_MEMBER: Final = re.compile(r"\(.*\)(#\d+)?$")  # of an archive or a bundle
_NUMBER: Final = re.compile(r"#\d+$")  # tells apart modules of one name, by their order
_SIMILAR_SIZE: Final = 0.8
_SIMILAR_NAME: Final = 0.6
_LONGEST_NAME: Final = 200
_MOST_NAME_PAIRS: Final = 2500  # of one module


class Function(Struct):
    """The rows of one function on one GPU, by strategy."""

    rows: dict[str, Row]

    @property
    def row(self) -> Row:
        """The one that knows most: a failed row has no figures, and one of `llvm` no estimates."""
        return min(self.rows.values(), key=lambda r: (r.status == "failed", r.strategy == "llvm"))


class Matching(Struct):
    pairs: list[tuple[Function, Function]]
    removed: list[Function]
    added: list[Function]


class _Rule(Struct, frozen=True):
    key: Callable[[Row], tuple[Hashable, ...]]  # a key with a None in it matches nothing
    needs_similar_size: bool = False


def _plain_name(row: Row) -> str:
    return short_name(_UNIQUE_SUFFIX.sub("", row.name))


def _file_name(row: Row) -> str:
    return PurePosixPath(row.module).name


def unnumbered(module: str) -> str:
    return _NUMBER.sub("", module)


def _unversioned(row: Row) -> str:
    return _VERSION.sub("", row.module)


def _member(row: Row) -> str | None:
    found = _MEMBER.search(row.module)
    return found[0] if found else None


def _stem(row: Row) -> str:
    return _plain_name(row).partition("<")[0]


def _kind(row: Row) -> tuple[Hashable, ...]:
    """What a rename leaves as it was."""
    return _unversioned(row), row.kernel, _plain_name(row).partition("<")[2]


def _parameters(row: Row) -> str | None:
    symbol = _UNIQUE_SUFFIX.sub("", row.name)
    return demangle(symbol).rpartition(short_name(symbol))[2] or None


def _limits(row: Row) -> Hashable:
    return row.occupancy and (row.occupancy.range, row.occupancy.initial, row.occupancy.lds_bytes)


_RULES: Final = (
    # The folders of Triton's cache change with each version. Constants that it does not record
    # may leave several kernels with one configuration.
    _Rule(lambda row: (row.name, row.configuration, row.fingerprint)),
    _Rule(lambda row: (row.name, row.configuration)),
    # Modules of one name may have changed places.
    _Rule(lambda row: (unnumbered(row.module), row.name, row.fingerprint, _limits(row))),
    _Rule(lambda row: (row.module, row.name)),
    # The file moved.
    _Rule(lambda row: (_file_name(row), row.name)),
    _Rule(lambda row: (_unversioned(row), row.name)),
    _Rule(lambda row: (_VERSION.sub("", _file_name(row)), row.name)),
    _Rule(lambda row: (row.name, row.fingerprint)),
    _Rule(lambda row: (_member(row), row.name)),
    _Rule(lambda row: (row.name,)),
    # The symbol changed, but not the code.
    _Rule(lambda row: (row.module, row.fingerprint, _limits(row))),
    _Rule(lambda row: (row.module, row.fingerprint)),
    _Rule(lambda row: (row.fingerprint, _limits(row))),
    _Rule(lambda row: (row.fingerprint,)),
    # Both changed: other parameters or another suffix, then other template arguments.
    _Rule(lambda row: (row.module, _plain_name(row))),
    _Rule(lambda row: (_unversioned(row), _plain_name(row))),
    _Rule(lambda row: (_plain_name(row),), needs_similar_size=True),
    _Rule(lambda row: (row.module, _stem(row)), needs_similar_size=True),
)
_SAME_PARAMETERS: Final = _Rule(lambda row: (*_kind(row), _parameters(row)))


def match_functions(old_rows: Iterable[Row], new_rows: Iterable[Row]) -> Matching:
    matching = Matching([], _functions(old_rows), _functions(new_rows))
    for rule in _RULES:
        if matching.removed and matching.added:
            _apply(rule, matching)
    _pair_off(_by_size(matching), matching)
    # What is left has a new name and new code.
    if matching.removed and matching.added:
        _pair_off(_by_similar_name(matching), matching)
        _apply(_SAME_PARAMETERS, matching)
    return matching


def _functions(rows: Iterable[Row]) -> list[Function]:
    grouped: defaultdict[tuple[str, str, str], dict[str, Row]] = defaultdict(dict)
    for row in rows:
        grouped[row.module, row.name, row.mcpu][row.strategy] = row
    return [Function(by_strategy) for by_strategy in grouped.values()]


def _apply(rule: _Rule, matching: Matching) -> None:
    old, new = _by_unique_key(matching.removed, rule), _by_unique_key(matching.added, rule)
    pairs = [(old[key], function) for key, function in new.items() if key in old]
    if rule.needs_similar_size:
        pairs = [pair for pair in pairs if _similar_size(pair[0].row, pair[1].row)]
    _pair_off(pairs, matching)


def _by_size(matching: Matching) -> list[tuple[Function, Function]]:
    """Pairs kernels of one configuration from the smallest up, where both runs have as many."""
    groups: defaultdict[Hashable, tuple[list[Function], ...]] = defaultdict(lambda: ([], []))
    for side, functions in enumerate((matching.removed, matching.added)):
        configured = [each for each in functions if each.row.configuration]
        for each in sorted(configured, key=lambda each: each.row.instructions):
            groups[each.row.mcpu, each.row.name, each.row.configuration][side].append(each)
    alike = [(olds, news) for olds, news in groups.values() if len(olds) == len(news)]
    return [pair for olds, news in alike for pair in zip(olds, news, strict=True)]


def _by_similar_name(matching: Matching) -> list[tuple[Function, Function]]:
    """Pairs the functions of one module whose names are each other's nearest, without a tie."""
    groups: defaultdict[Hashable, tuple[list[Function], ...]] = defaultdict(lambda: ([], []))
    for side, functions in enumerate((matching.removed, matching.added)):
        for function in functions:
            groups[function.row.mcpu, _kind(function.row)][side].append(function)
    pairs = []
    for olds, news in groups.values():
        if len(olds) * len(news) > _MOST_NAME_PAIRS:
            continue
        likeness = [[_likeness(old.row, new.row) for new in news] for old in olds]
        for old, scores in zip(olds, likeness, strict=True):
            best = max(scores, default=0)
            if best >= _SIMILAR_NAME and scores.count(best) == 1:
                at = scores.index(best)
                if sum(others[at] >= best for others in likeness) == 1:
                    pairs.append((old, news[at]))
    return pairs


def _likeness(old: Row, new: Row) -> float:
    """A namespace in common says nothing."""
    before, after = (_stem(row).rpartition("::")[2][:_LONGEST_NAME] for row in (old, new))
    return SequenceMatcher(None, before, after).ratio()


def _pair_off(pairs: list[tuple[Function, Function]], matching: Matching) -> None:
    pairs = [pair for pair in pairs if not _are_other_configurations(pair[0].row, pair[1].row)]
    paired = {id(function) for pair in pairs for function in pair}
    matching.pairs += pairs
    matching.removed = [function for function in matching.removed if id(function) not in paired]
    matching.added = [function for function in matching.added if id(function) not in paired]


def _by_unique_key(functions: list[Function], rule: _Rule) -> dict[Hashable, Function]:
    groups: defaultdict[Hashable, list[Function]] = defaultdict(list)
    for function in functions:
        row = function.row
        key = rule.key(row)
        if None not in key:
            groups[row.mcpu, key].append(function)
    return {key: group[0] for key, group in groups.items() if len(group) == 1}


def _are_other_configurations(old: Row, new: Row) -> bool:
    return bool(old.configuration and new.configuration and old.configuration != new.configuration)


def _similar_size(old: Row, new: Row) -> bool:
    smaller, larger = sorted((old.instructions, new.instructions))
    return smaller >= _SIMILAR_SIZE * larger
