"""The cells of the terminal's table. `peers` names what stands beside our own figure."""

from collections.abc import Sequence

from rich.text import Text

from scheduler_core.model.objective import launched_waves
from scheduler_core.timing.speed import NOISE
from submit.output.row_summary import RowSummary


def time_changes_cell(line: RowSummary) -> Text:
    cells = [
        (f" {change:+z6.0%}", "green" if change < -NOISE else "red" if change > NOISE else "")
        for change in line.time_changes or ()
    ]
    return Text.assemble(*cells)


def clocks_cell(line: RowSummary) -> str:
    return f"~{line.time.cached} {f'~{line.time.memory}':>7}" if line.time else ""


def figure_cell(real: int | None, estimate: int) -> str:
    return f"~{estimate}" if real is None else str(real)


def waves_cell(peers: tuple[str, ...], line: RowSummary) -> Text:
    row = line.row
    if row.is_built:
        return _as_built(peers, line.waves)
    ours = figure_cell(launched_waves(row, line.final), line.occupancy.achieved)
    if peers == ("input",):
        before = min(line.before.waves, line.waves) if row.fixed_registers else line.before.waves
        return _side_by_side([f"~{before}"], ours, line.waves - before)
    theirs = [launched_waves(row, f) if f else None for f in (row.llvm, row.control)]
    gain = line.waves - max(filter(None, theirs), default=line.waves)
    return _side_by_side([str(waves or "-") for waves in theirs[: len(peers)]], ours, gain)


def spills_cell(peers: tuple[str, ...], line: RowSummary) -> Text:
    if line.row.is_built:
        return _as_built(peers, line.spills) if line.spills else Text()
    ours = figure_cell(line.final.vgpr_spills, line.after.excess)
    if peers == ("input",):
        theirs: list[int | None] = [line.before.excess]
        shown = [f"~{line.before.excess}"]
    else:
        theirs = [f.vgpr_spills if f else None for f in (line.row.llvm, line.row.control)]
        shown = ["-" if spills is None else str(spills) for spills in theirs[: len(peers)]]
    if not (line.spills or any(theirs)):
        return Text()
    fewest = min((spills for spills in theirs if spills is not None), default=line.spills)
    return _side_by_side(shown, ours, fewest - line.spills)


def _as_built(peers: tuple[str, ...], figure: int) -> Text:
    """Compiled code has no schedule of ours."""
    if not peers:
        return Text(str(figure), "bold")
    return _side_by_side([str(figure), *"-" * (len(peers) - 1)], "-", 0)


def sgpr_spills_cell(line: RowSummary) -> str:
    spills = line.flags.sgpr_spills
    return figure_cell(line.final.sgpr_spills, spills) if spills else ""


def scratch_cell(line: RowSummary) -> str:
    size, more = line.flags.scratch_bytes, "+" if line.flags.dynamic_stack else ""
    return figure_cell(line.final.scratch_bytes, size) + more if size or more else ""


def _side_by_side(theirs: Sequence[str], ours: str, gain: int) -> Text:
    style = "bold green" if gain > 0 else "bold red" if gain < 0 else "bold"
    return Text.assemble("".join(f"{figure:>4} " for figure in theirs), (f"{ours:>4}", style))


def cycles_cell(line: RowSummary) -> str:
    """More waves are not always faster, so their price stands beside them."""
    stages = line.row.llvm_stages
    if line.row.is_built:
        return ""
    if line.row.llvm and stages is None:
        return f"~{line.after.cycles}"
    theirs = (stages.scheduled if stages else line.before).cycles
    return f"~{line.after.cycles} {line.after.cycles / theirs - 1 if theirs else 0:+z4.0%}"


def verdict_cell(by_time: bool, line: RowSummary) -> str:
    verdict, advice, shadow = line.row.verdict, line.row.advice, line.row.mfma_shadow
    words: list[str] = []
    if verdict and verdict.speed:
        words.append(verdict.speed)
    if verdict and not (by_time and line.time):  # a search for time may leave waves on purpose
        gap = verdict.gap or (f"{verdict.scalar_gap} SGPRs" if verdict.scalar_gap else 0)
        words.append(
            f"open, {gap} to cut" if verdict.outcome == "open" and gap else verdict.outcome
        )
    if advice and advice.use == "llvm":
        words.append("keep LLVM's")
    if advice and advice.use == "flag":
        words.append(f"use {advice.attribute or advice.flag}")
    if shadow and shadow.slots:
        words.append(f"SALU in MFMA shadows {shadow.salu_before} to {shadow.salu_after}")
    return "; ".join(words)
