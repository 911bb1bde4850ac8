"""The product that stands for each processor, with its vendor's nominal figures."""

from typing import Final, NamedTuple

from scheduler_core.target.processors import Subtarget


class Device(NamedTuple):
    name: str
    compute_units: int
    gigahertz: float  # at its peak
    gigabytes: int  # a second, from memory
    second_level_mib: int
    last_level_mib: int = 0  # of the Infinity Cache
    first_level_kib: int = 16  # for each CU


_DEVICES: Final = {
    "gfx803": Device("R9 Fury X", 64, 1.05, 512, 2),
    "gfx900": Device("MI25", 64, 1.5, 484, 4),
    "gfx906": Device("MI50", 60, 1.725, 1024, 4),
    "gfx908": Device("MI100", 120, 1.502, 1229, 8),
    "gfx90a": Device("MI250X, one die", 110, 1.7, 1638, 8),
    "gfx942": Device("MI300X", 304, 2.1, 5300, 32, 256, 32),
    "gfx950": Device("MI355X", 256, 2.4, 8000, 32, 256, 32),
    "gfx1010": Device("RX 5700 XT", 40, 1.905, 448, 4),
    "gfx1030": Device("RX 6900 XT", 80, 2.25, 512, 4, 128),
    "gfx1031": Device("RX 6700 XT", 40, 2.581, 384, 3, 96),
    "gfx1032": Device("W6600", 28, 2.9, 224, 2, 32),
    "gfx1100": Device("W7800", 70, 2.525, 576, 6, 64, 32),
    "gfx1101": Device("RX 7800 XT", 60, 2.43, 624, 4, 64, 32),
    "gfx1102": Device("RX 7600", 32, 2.655, 288, 2, 32, 32),
    "gfx1103": Device("Radeon 780M", 12, 2.7, 90, 2, 0, 32),
    "gfx1150": Device("Radeon 890M", 16, 2.9, 120, 2, 0, 32),
    "gfx1151": Device("Radeon 8060S", 40, 2.9, 256, 2, 32, 32),
    "gfx1200": Device("RX 9060 XT", 32, 3.13, 320, 4, 32, 32),
    "gfx1201": Device("RX 9070 XT", 64, 2.97, 640, 8, 64, 32),
}
_OF_GENERATION: Final = {9: "gfx900", 10: "gfx1030", 11: "gfx1100", 12: "gfx1201"}


def device_of(target: Subtarget) -> Device:
    """A processor that is not listed borrows the product of its generation."""
    relative = "gfx942" if target.unified_file else _OF_GENERATION.get(target.generation, "gfx803")
    return _DEVICES.get(target.name) or _DEVICES[relative]
