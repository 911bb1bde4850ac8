"""Code that is already compiled."""
