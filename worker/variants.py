"""The flags and attributes with which a function may be compiled again."""
