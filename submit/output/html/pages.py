"""Fills the templates. Users' text reaches a page only escaped, or as JSON data."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files

import jinja2
import msgspec
from markupsafe import Markup

from submit.output.html.entries import Entry, entries
from submit.report import Report
from submit.support.names import printable


def render_report(report: Report) -> str:
    rows = entries(report.functions)
    script = _asset("curve.js") + _asset("table.js") + _asset("report.js")
    return render_template(
        "report.html.j2",
        run=report.run,
        finished=datetime.fromtimestamp(report.run.finished, UTC),
        rows=len(rows),
        built=sum(row.is_built for row in report.functions),
        functions=len({(row.module, row.name, row.mcpu) for row in report.functions}),
        flags=Counter(row.flag for row in rows),
        wins=sum(row.win for row in rows),
        estimated=sum(row.estimated for row in rows),
        kernels_by_waves=_kernels_by_waves(rows),
        limiters=Counter(row.limit for row in rows if row.kernel and row.limit).most_common(),
        data=_script_data({"fields": Entry.__struct_fields__, "rows": rows}),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _kernels_by_waves(rows: Sequence[Entry]) -> dict[int, int]:
    counts = Counter(row.waves for row in rows if row.kernel and row.waves)
    return {waves: counts[waves] for waves in range(1, max(counts, default=0) + 1)}


def render_template(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"grouped": "{:,}".format, "printable": printable}
    return environment.get_template(template).render(style=Markup(_asset("style.css")), **values)


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _script_data(value: object) -> Markup:
    """JSON without a `<`, which is all that could end its script element."""
    return Markup(msgspec.json.encode(value).decode().replace("<", "\\u003c"))
