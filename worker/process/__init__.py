"""Child processes: starting them, talking to them, and explaining their deaths."""
