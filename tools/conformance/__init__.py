"""Commands that hold the core's answers against llc's."""
