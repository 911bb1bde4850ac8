"""Finds the function that the user means."""

import difflib
from collections.abc import Callable, Iterable, Sequence
from typing import Final

from scheduler_core.errors import InputError
from submit.inputs.code.built import BuiltModule
from submit.inputs.source import Source
from submit.inputs.triton_choice import terms_of
from submit.support.names import demangle, short_name
from worker.protocol import Job
from worker.stages.split import splitter_for

_MOST_LISTED: Final = 6
_Candidate = tuple[Source | BuiltModule, str]


def find_function(
    sources: Iterable[Source | BuiltModule], wanted: str, configuration: str | None = None
) -> _Candidate:
    """The module and the symbol of the one function that fits. Raises InputError."""
    candidates = [(source, name) for source in sources for name in _functions_in(source)]
    symbols = named_by(wanted, [name for _, name in candidates])
    found = [candidate for candidate in candidates if candidate[1] in symbols]
    # A configuration leaves usual values unsaid, so all its terms may also be among another's.
    terms = set(terms_of(configuration or ""))
    exact = [
        each for each in found if terms and terms == set(terms_of(each[0].configuration or ""))
    ]
    found = exact if len(symbols) == 1 and exact else found
    if len(symbols) == 1:  # A cache also has versions that the recorded program no longer runs.
        found = [each for each in found if _was_launched(*each)] or found
    if len(found) > 1 and not (_differ_only_in_features(found) or _are_one_kernel(found)):
        raise InputError(f"'{wanted}' is ambiguous: {_choices(found)}")
    return found[0]


def named_by(wanted: str, symbols: Sequence[str]) -> set[str]:
    """The symbols that `wanted` means: itself, else a demangled name, else a part of either.

    Raises InputError if it means none.
    """
    tests: list[Callable[[str], bool]] = [
        lambda name: wanted == name,
        lambda name: wanted in (demangle(name), short_name(name)),
        lambda name: wanted in name or wanted in demangle(name),
    ]
    for test in tests:
        if found := set(filter(test, symbols)):
            return found
    names = list(dict.fromkeys(map(short_name, symbols)))
    if close := difflib.get_close_matches(wanted, names):
        raise InputError(f"no function '{wanted}'; did you mean {' or '.join(close)}?")
    raise InputError(f"no function '{wanted}'; the input defines {first_few(names) or 'none'}")


def _was_launched(source: Source | BuiltModule, name: str) -> bool:
    recorded = source.launches.recorded(name)
    return recorded is not None and recorded.count > 0


def _differ_only_in_features(found: Sequence[_Candidate]) -> bool:
    """Whether they are one kernel with xnack on and off, between which --mcpu cannot choose."""
    places = {(source.name.rpartition("(")[0], source.mcpu, name) for source, name in found}
    return len(places) == 1 and all(source.name.endswith(("+)", "-)")) for source, _ in found)


def _are_one_kernel(found: Sequence[_Candidate]) -> bool:
    """Triton's cache may have several entries with the very same IR and options."""
    entries = [(name, each) for each, name in found if isinstance(each, Source)]
    kernels = {(name, each.configuration, each.text, each.target) for name, each in entries}
    return len(entries) == len(found) and len(kernels) == 1 and bool(found[0][0].configuration)


def _functions_in(source: Source | BuiltModule) -> list[str]:
    if isinstance(source, BuiltModule):
        return list(dict.fromkeys(kernel.metadata.name for kernel in source.kernels))
    try:
        groups = splitter_for(source.kind, source.text, Job()).groups()
    except InputError as error:
        raise InputError(f"{source.origin}: {error}") from error
    return [name for group in groups for name in group.functions]


def _choices(found: Sequence[_Candidate]) -> str:
    symbols = list(dict.fromkeys(name for _, name in found))
    if len(symbols) > 1:
        short = list(dict.fromkeys(map(short_name, symbols)))
        return f"choose from {first_few(short if len(short) == len(symbols) else symbols)}"
    configurations = {source.configuration or "" for source, _ in found}
    if len(configurations) > 1 and all(configurations):
        listed = first_few(sorted(",".join(terms_of(each)) for each in configurations))
        return f"give --configuration one of {listed}"
    places = [f"{source.name} for {source.mcpu}" for source, _ in found]
    options = "--module or --mcpu" if len({each.mcpu for each, _ in found}) > 1 else "--module"
    return f"it is in {first_few(places)}; choose one with {options}"


def first_few(names: Sequence[str]) -> str:
    """Lists names for a message, and counts those that do not fit."""
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return "; ".join(names[:_MOST_LISTED]) + more
