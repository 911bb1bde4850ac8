"""Facts about a function that no legal order changes, and the pressure of a given order."""
