"""Occupancy analysis and scheduling of AMDGPU machine IR: text in, values out."""

from importlib.machinery import ExtensionFileLoader, PathFinder

__version__ = "0.1.0"

# Importing a compiled module would slow `--help`, so one is only looked up.
_spec = PathFinder.find_spec("arrays", [f"{folder}/support" for folder in __path__])
COMPILED = _spec is not None and isinstance(_spec.loader, ExtensionFileLoader)
"""Whether the core runs compiled by mypyc. Uncompiled it gives the same results, slowly."""
