"""A launch's modelled time and its findings, in words."""

from scheduler_core.results import Finding


def duration(seconds: float) -> str:
    """With three significant digits, in the unit that suits it."""
    seconds = float(f"{seconds:.3g}")
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.4g} {unit}"


def describe_finding(finding: Finding) -> str:
    where = [f"{finding.file}:{finding.line}"] if finding.line else []
    where += [f"loop {finding.loop}"] if finding.loop else []
    place = f" ({', '.join(where)})" if where else ""
    return f"{finding.summary}{place}: {finding.share:.0%} of the modelled time"
