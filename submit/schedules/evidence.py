"""What a schedule is expected to gain, in words for whoever reviews the file."""

from scheduler_core.model.objective import running_waves
from scheduler_core.results import Row


def evidence_of(row: Row) -> str:
    """What a winning row of `best` gains, in words. Each figure goes from LLVM's to ours."""
    ours, theirs = row.final, row.llvm if row.route == "triton" else row.control or row.llvm
    if ours is None or theirs is None:
        return ""
    parts = []
    if ours.time and theirs.time:
        cached = ours.time.cached / max(theirs.time.cached, 1) - 1
        memory = ours.time.memory / max(theirs.time.memory, 1) - 1
        parts.append(f"modelled time {cached:+z.0%} cached and {memory:+z.0%} from memory")
    if ours.launch and theirs.launch:
        parts.append(f"{ours.launch.seconds / theirs.launch.seconds - 1:+z.0%} for the launch")
    parts.append(f"spills {theirs.vgpr_spills or 0} to {ours.vgpr_spills or 0}")
    parts.append(f"waves {running_waves(row, theirs)} to {running_waves(row, ours)}")
    return "; ".join(parts)
