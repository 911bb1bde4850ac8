"""Rows and reports with chosen figures, for tests of what is done with results."""

from scheduler_core.results import Allocated, Estimate, LlvmStages, Occupancy, Row
from submit.report import Report, RunInfo
from worker.protocol import Job


def estimate(vgpr, **more):
    return Estimate(**{"sgpr": 10, "vgpr": vgpr, "agpr": 0, "cycles": 1000} | more)


def allocated(waves=8, vgpr=64, spills=0, **more):
    counts = {"sgpr": 16, "agpr": 0, "sgpr_spills": 0, "scratch_bytes": 4 * spills, "lds_bytes": 0}
    return Allocated(occupancy=waves, vgpr=vgpr, vgpr_spills=spills, **counts | more)


def occupancy(achieved=8, **more):
    ceiling = {"range": (8, 8), "initial": 8, "min_allowed": 8}
    limiter = {"limited_by": "vgpr" if achieved < 8 else "hardware"}
    return Occupancy(achieved=achieved, **ceiling | limiter | more)


def row(name, **fields):
    """An estimated row of 8 waves on gfx90a."""
    defaults = {
        "module": "m.bc",
        "mcpu": "gfx90a",
        "strategy": "max-occupancy",
        "kernel": True,
        "instructions": 100,
        "fingerprint": f"code of {name}",
        "occupancy": occupancy(),
        "before": estimate(60),
        "after": estimate(60),
    }
    return Row(name=name, **defaults | fields)


def verified(name, waves=8, vgpr=64, spills=0, stages=(60, 60, 60), **fields):
    """The same with llc's figures; `stages` are the VGPRs unscheduled, scheduled, with clauses."""
    figures = allocated(waves, vgpr, spills)
    defaults = {
        "before": estimate(stages[0]),
        "llvm_stages": LlvmStages(scheduled=estimate(stages[1]), clauses=estimate(stages[2])),
        "llvm": figures,
        "control": figures,
        "final": figures,
    }
    return row(name, **defaults | fields)


def failed(name, error="llc crashed", **fields):
    place = {"module": "m.bc", "mcpu": "gfx90a", "strategy": "max-occupancy"}
    return Row(name=name, status="failed", failure="crash", error=error, **place | fields)


def report(*rows, **run):
    job = Job(verify=any(each.final for each in rows))
    info = {"id": "run", "llvm_version": "22.1.8", "options": job}
    return Report(run=RunInfo(**info | run), functions=list(rows))
