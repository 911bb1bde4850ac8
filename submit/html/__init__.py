"""Reports as single HTML files that need no network."""

from submit.html.pages import render_comparison, render_report

__all__ = ["render_comparison", "render_report"]
