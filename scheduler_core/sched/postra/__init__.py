"""Scheduling after register allocation, which fills the shadows of MFMAs with scalar work."""
