"""An explanation as text for the terminal."""

from collections.abc import Iterator

from submit.explain.against import Against
from submit.explain.explanation import Explanation
from submit.explain.figure_lines import counts
from submit.explain.peak_lines import describe_peak
from submit.explain.sentences import count
from submit.explain.time_lines import change, describe_findings, describe_launch, describe_time
from submit.output.difference_text import describe_difference
from submit.support.names import demangle, printable


def render(explanation: Explanation) -> str:
    row, peak, time = explanation.row, explanation.peak, explanation.time
    whose = "of LLVM's own compile" if row.final else f"after {row.strategy}"
    whose = "as it was built" if row.is_built else whose
    kind = "kernel" if row.kernel else "function"
    sections = _against(explanation.against) if explanation.against else {}
    sections |= {
        "Findings": list(describe_findings(explanation.findings)),
        "Cause": explanation.causes,
        "Waves per EU": explanation.waves,
        "Modelled launch": list(describe_launch(explanation.launch)) if explanation.launch else [],
        f"Modelled time, {whose}": list(describe_time(time, explanation.hot_spots)) if time else [],
        "Registers": explanation.registers,
        f"Peak, after {row.strategy}": list(describe_peak(peak, row.instructions)) if peak else [],
        "What to cut": explanation.cuts,
        "Fixes": list(_fixes(explanation)),
        "Notes": explanation.notes,
    }
    lines = [demangle(row.name), f"{kind} in {row.module}, for {row.mcpu}"]
    lines += filter(None, [row.configuration])
    for title, body in sections.items():
        if body:
            lines += ["", title, *(f"  {line}" for line in body)]
    return "\n".join(map(printable, lines))


def _against(against: Against) -> dict[str, list[str]]:
    sections = describe_difference(against.difference) if against.difference else {}
    where = [f"The cause: {against.cause}."] if against.cause else []
    for each in against.partings:
        start = f"after {each.after}" if each.after else "in the input"
        values = "{:,} → {:,} there, and {:,} → {:,} at the end".format(*each.values, *each.final)
        where.append(f"{each.measure} first differ {start}: {values}")
    return {"What changed": [], "Where they part": [*where, *against.notes]} | sections


def _fixes(explanation: Explanation) -> Iterator[str]:
    row = explanation.row
    if row.final is None and not row.is_built and explanation.cuts:
        yield "--verify gives llc's own figures, and tries cheap fixes."
    elif row.final is None and row.kernel and not row.is_built:
        yield "--verify runs the final code, for the time of a launch and for findings."
    elif explanation.fixes_tried and not explanation.fixes:
        aim = "is faster in the model" if explanation.time else "gains a wave or spills less"
        yield f"None of the {explanation.fixes_tried} tried {aim}."
    for fix in explanation.fixes:
        waves = f"{count(fix.waves, 'wave')}, " if fix.waves else ""
        yield f"{fix.change}{', ' + fix.condition if fix.condition else ''}"
        spills = "" if fix.figures.vgpr_spills else ", no spilled VGPR"
        yield f"    gives {waves}{counts(fix.figures)}{spills}"
        if fix.figures.time and explanation.time:
            yield f"    modelled time {change(fix.figures.time, explanation.time)}"
