"""Occupancy analysis and scheduling of AMDGPU machine IR: text in, values out."""
