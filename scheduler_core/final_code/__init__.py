"""The last check: the assembly that ships, beside that of the user's ordinary compile."""
