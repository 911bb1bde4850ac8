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

from scheduler_core.results import Basis
from submit.output.html.entries import Entry, Findings, entries, is_regressed
from submit.output.next_step import explain_command
from submit.report import Report
from submit.support.names import printable


def render_report(
    report: Report,
    findings: Findings | None = None,
    basis: Basis = "shipped",
    navigation: dict[str, str] | None = None,
) -> str:
    """The HTML report of a run.

    The last three are a night's: what its gate found, by whose figures, and its other pages.
    """
    rows = entries(report.functions, findings or {}, basis)
    # Under several strategies, a function counts once, by its most urgent row.
    functions = list({(e.module, e.symbol or e.name, e.mcpu): e for e in reversed(rows)}.values())
    script = _asset("curve.js") + _asset("table.js") + _asset("details.js") + _asset("report.js")
    places = {(row.module, row.mcpu, row.strategy) for row in report.functions}
    commands = {
        "\n".join((printable(module), *rest)): explain_command(
            report.run, module, "FUNCTION", *rest
        )
        for module, *rest in places
    }
    return render_template(
        "report.html.j2",
        run=report.run,
        basis=basis,
        shipped=len({(r.module, r.name, r.mcpu) for r in report.functions if r.shipped}),
        navigation=navigation or {},
        finished=datetime.fromtimestamp(report.run.finished, UTC),
        rows=len(rows),
        built=sum(row.is_built for row in report.functions),
        functions=len(functions),
        kernels=sum(each.kernel for each in functions),
        flags=Counter(each.flag for each in functions),
        regressed=sum(map(is_regressed, functions)),
        wins=len({(e.module, e.symbol or e.name, e.mcpu) for e in rows if e.win}),
        estimated=sum(row.estimated for row in rows),
        kernels_by_waves=_kernels_by_waves(functions),
        limiters=Counter(e.limit for e in functions if e.kernel and e.limit).most_common(),
        data=_script_data(
            {
                "fields": Entry.__struct_fields__,
                "rows": rows,
                "commands": dict(sorted(commands.items())),
            }
        ),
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
    environment.globals |= {"style": Markup(_asset("style.css")), "navigation": {}}
    return environment.get_template(template).render(**values)


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _script_data(value: object) -> Markup:
    """JSON without a `<`, which is all that could end its script element."""
    return Markup(msgspec.json.encode(value).decode().replace("<", "\\u003c"))
