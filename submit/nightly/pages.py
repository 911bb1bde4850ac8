"""One night's files, with the links between its pages and to those of other nights."""

from typing import Final

from submit.compare.files import FORMATS, render
from submit.compare.model import Change, Comparison, Lone
from submit.compare.page import NightLinks, function_links, what_moved
from submit.output.html.entries import Finding
from submit.output.html.pages import render_report
from submit.report import Report

_MARKDOWN_ROWS: Final = 50


def night_pages(report: Report, comparison: Comparison, links: NightLinks) -> dict[str, str]:
    items: list[tuple[str, Change | Lone]] = [
        *(("regressed" if each.regression else "hurt", each) for each in comparison.hurt),
        *(("traded", each) for each in comparison.traded),
        *(("helped", each) for each in comparison.helped),
        *(("regressed", each) for each in comparison.added if each.regression),
    ]
    findings = {(i.module, i.name, i.mcpu): _finding(outcome, i, links) for outcome, i in items}
    navigation = {"All nights": "../index.html", "Comparison": "compare.html"}
    page = render_report(report, findings, comparison.basis, navigation)
    files = {f"compare.{form}": render(comparison, form, _MARKDOWN_ROWS, links) for form in FORMATS}
    return files | {"report.html": page}


def _finding(outcome: str, item: Change | Lone, links: NightLinks) -> Finding:
    others = tuple(link for link in function_links(item, links) if link[1].startswith("../"))
    if isinstance(item, Lone):
        trouble = "fails" if item.error else "cannot launch"
        return Finding(outcome=outcome, change=f"new, and {trouble}", links=others)
    moved, blame = what_moved(item), item.blame
    return Finding(
        outcome=outcome,
        change="; ".join((moved.text, *moved.details, *moved.causes)),
        stage=f"{blame.stage}: {blame.evidence}" if blame else "",
        links=others,
    )
