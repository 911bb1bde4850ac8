"""Occupancy analysis and scheduling of AMDGPU machine IR: text in, values out."""

from scheduler_core import arrays as _arrays

__version__ = "0.1.0"

COMPILED = not _arrays.__file__.endswith(".py")
"""Whether the core runs compiled by mypyc. Uncompiled it gives the same results, slowly."""
