"""A report as the user sees it."""
