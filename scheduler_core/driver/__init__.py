"""Takes each function of a module through the core, and makes its rows."""
