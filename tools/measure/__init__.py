"""Commands that print the figures that the manual quotes."""
