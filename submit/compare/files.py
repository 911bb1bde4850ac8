"""A comparison in each format that can go to a file."""

from typing import Final, Literal

import msgspec

from submit.compare.model import Comparison
from submit.compare.page import NightLinks, lay_out
from submit.compare.text import render_markdown

Format = Literal["json", "md", "html"]
FORMATS: Final[tuple[Format, ...]] = ("json", "md", "html")
_HTML_ROWS: Final = 2000


def render(
    comparison: Comparison, form: Format, limit: int, links: NightLinks | None = None
) -> str:
    """The comparison as JSON, Markdown or HTML.

    `limit` is the length of Markdown's lists, which often have to fit in a comment.
    """
    if form == "json":
        return msgspec.json.encode(comparison).decode() + "\n"
    if form == "md":
        return render_markdown(lay_out(comparison, limit))
    from submit.output.html.pages import render_template

    page = lay_out(comparison, max(limit, _HTML_ROWS), links)
    return render_template("comparison.html.j2", page=page, navigation=page.navigation)
