"""What a runner finds out about one function for `explain`."""

from msgspec import Struct


class Diagnosis(Struct, frozen=True, kw_only=True):
    pass
