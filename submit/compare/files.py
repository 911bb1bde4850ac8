"""A comparison in each format that can go to a file."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Final, Literal

import msgspec

from submit.compare.model import Comparison
from submit.compare.page import NightLinks, lay_out
from submit.compare.text import render_markdown
from submit.report import Place

if TYPE_CHECKING:
    from submit.code_diff.difference import Difference

Format = Literal["json", "md", "html"]
FORMATS: Final[tuple[Format, ...]] = ("json", "md", "html")
_HTML_ROWS: Final = 2000


def render(
    comparison: Comparison,
    form: Format,
    limit: int,
    links: NightLinks | None = None,
    code: Mapping[Place, "Difference"] | None = None,
) -> str:
    """The comparison as JSON, Markdown or HTML.

    `limit` is the length of Markdown's lists, which often have to fit in a comment.
    """
    if form == "json":
        return msgspec.json.encode(comparison).decode() + "\n"
    if form == "md":
        return render_markdown(lay_out(comparison, limit))
    from submit.output.html.code import code_data
    from submit.output.html.templates import render_template, script_data

    return render_template(
        "comparison.html.j2",
        ["elements", "sides", "comparison"] if code else [],
        page=lay_out(comparison, max(limit, _HTML_ROWS), links),
        title=f"{comparison.new.suite}: {links.night}" if links else "",
        numbers={place: number for number, place in enumerate(code or {})},
        code=[script_data(code_data(each)) for each in (code or {}).values()],
    )
