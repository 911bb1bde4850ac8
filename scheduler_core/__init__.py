"""Occupancy analysis and scheduling of AMDGPU machine IR: text in, values out."""

from importlib.machinery import ExtensionFileLoader, PathFinder

__version__ = "0.1.0"

_spec = PathFinder.find_spec("scheduler_core.arrays", __path__)  # importing it would slow `--help`
COMPILED = _spec is not None and isinstance(_spec.loader, ExtensionFileLoader)
"""Whether the core runs compiled by mypyc. Uncompiled it gives the same results, slowly."""
