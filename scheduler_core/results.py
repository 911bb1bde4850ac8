"""One row of results, as stored in result files, caches and Redis.

Stored rows must open in every later release: add fields with defaults, and never rename one.
"""

from typing import Final, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from scheduler_core.target.limiter import BudgetSource, Limiter

WARNING: Final = "warning: "  # starts a row's note that the user must not miss
STORED_ORDER: Final = "the stored order"  # the label of the candidate that a schedule file has

Failure = Literal[
    "input",
    "llvm",
    "crash",
    "timeout",
    "memory",
    "disk",
    "check",
    "mismatch",
    "internal",
    "removed",
]
Route = Literal["plugin", "mir", "triton"]  # by which our order reaches the register allocator
# Of a function's stored schedule in the build; "written" if this run has stored it.
Fate = Literal["applied", "stale", "refused", "written"]
# The names by which `--figures` and comparison files choose a version of each function.
Basis = Literal["shipped", "llvm", "control", "final", "estimate"]
# Whether our final code was proved to compute what the compiler's own does.
Proof = Literal["equal", "unproved"]
WithheldReason = Literal[
    # Why the order that the row's strategy found must not ship.
    "final-check",  # the check of final code objects to it, or to the compiler's own code
    "lost-in-mir",  # MIR text loses something that the code needs
    "verifier-fails",  # even LLVM's own code fails llc's verifier, which so cannot vouch for ours
    "too-large",  # llc's verifier would need too much memory
    "not-searched",  # a trace or a recording gives the kernel next to none of the time
    "no-time",  # the search is for time, and the model has none for the kernel
    "not-scheduled",  # LLVM runs no scheduler on the function
    "callee",  # its callers are allocated around the registers that it uses
    "triton",  # this Triton cannot safely take an order for it
    # Why its stored schedule must not.
    "stored-refused",  # the plug-in or the hook refuses it, so the compiler's code ships
    "stored-wrong",  # the build applies it, though the check of final code objects
]
Speed = Literal["faster", "same", "slower", "depends"]
Outcome = Literal["improved", "at-ceiling", "unreachable", "open"]
Assumption = Literal[
    "grid",
    "workgroup-size",
    "arguments",
    "unknown-arguments",
    "branches",
    "angles",
    "trips",
    "addresses",
    "calls",
    "unfinished",
]
NoTimeReason = Literal[
    "skipped-work",  # no guess of its launch reaches its main loops
    "unknown-instruction",  # a matrix instruction whose rate we do not know, or a bare number
    "unknown-gpu",  # we have no model of its GPU
    "unfit-recording",  # its arguments or its bounds are no longer those of its recorded launches
]
FindingKind = Literal[
    "scratch-access",
    "agpr-copies",
    "bank-conflict",
    "scattered-access",
    "narrow-access",
    "cas-loop",
    "wide-fence",
    "dispatch-packet",
    "contended-atomic",
    "atomic-on-data",
    "register-banks",
    "instruction-cache",
]


class HintCosts(Struct, frozen=True, kw_only=True):
    """The sums behind the two hints, callees included."""

    instructions: int = 0
    memory: int = 0
    indirect: int = 0
    large_stride: int = 0
    dense_block: bool = False


class Hints(Struct, frozen=True, kw_only=True):
    memory_bound: bool = False
    wave_limiter: bool = False
    costs: HintCosts | None = None  # None where the hints were given, not computed


class OccupancyChange(Struct, frozen=True, kw_only=True):
    waves: int
    reason: str


class Occupancy(Struct, frozen=True, kw_only=True):
    range: tuple[int, int]
    initial: int
    min_allowed: int
    achieved: int
    limited_by: Limiter
    record: int = 0  # the record after scheduling, as written into emitted MIR
    history: tuple[OccupancyChange, ...] = ()
    true_range: tuple[int, int] | None = None  # by enumeration, where it differs from `range`
    hardware_range: tuple[int, int] | None = None  # with LDS in whole blocks, where it differs
    lds_bytes: int = 0  # static and launch-time
    dynamic_lds_bytes: int = 0
    launch_size: int | None = None  # of a work-group, where the user has given it
    can_launch: bool = True  # an estimate, as `achieved` is


class Time(Struct, frozen=True, kw_only=True):
    """Modelled clocks of one SIMD for each wave that it finishes. No GPU measured them."""

    cached: int  # if every load hits the first-level cache
    memory: int  # if every load goes to memory
    bound: str = "latency"  # or the unit that is saturated, when cached
    bound_from_memory: str = "latency"
    latency_only: int = 0  # with memory's latency, if no bandwidth ever ran out
    waves: int = 0  # that run at once
    trips: tuple[int, ...] = ()  # that each loop is taken to run
    by_waves: tuple[tuple[int, int], ...] = ()  # cached and from memory, at 1, 2, 3... waves


class LoopMix(Struct, frozen=True, kw_only=True):
    label: str  # of its header, in the assembly
    trips: int
    instructions: dict[str, int]  # in one trip, by kind


class LaunchTime(Struct, frozen=True, kw_only=True):
    """The modelled time of one whole launch. No GPU measured it."""

    seconds: float
    bound: str  # "latency", "launch", or the unit that is saturated
    assumed: tuple[Assumption, ...] = ()
    range: tuple[float, float] = (0.0, 0.0)  # the seconds if memory is kinder, and if harsher
    # The seconds if every access hits the first-level cache, and if every load waits for memory.
    # Neither rests on a guess about caches. Results of earlier releases lack them.
    extremes: tuple[float, float] | None = None
    device: str = ""
    workgroup_size: tuple[int, int, int] = (0, 0, 0)
    grid: tuple[int, int, int] = (0, 0, 0)
    resident_waves: int = 0  # that fit on a SIMD in whole work-groups; 0 in earlier releases
    instructions: float = 0.0  # that all its waves run
    asked_bytes: float = 0.0  # in the cache lines that each of their accesses touches
    lds_clocks: float = 0.0  # that their accesses keep LDS busy, with the passes for bank conflicts
    # What the launch does, by which two versions are held to equal work.
    read_bytes: float = 0.0
    written_bytes: float = 0.0
    output_strides: tuple[int, ...] = ()  # bytes from one group's results to the next's, by axis
    hot_loop: LoopMix | None = None


class SourceLine(Struct, frozen=True, order=True, gc=False):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


# A line of the user's own code, and then the calls that lead to it. It is empty if none is known.
CallChain = tuple[SourceLine, ...]


class KindTime(Struct, frozen=True, array_like=True, gc=False):
    """What one kind of instruction, wait or traffic takes of a launch."""

    runs: float  # instructions in the mean wave; 0 for waits and traffic
    clocks: float  # that the mean wave asks for, whether or not other waves hide them
    share: float  # of the launch's time


class TimeProfile(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Where the modelled time of a launch goes, by kind and by source line.

    The kinds are complete. The lines are only the heaviest, and need line tables.
    """

    waves: float  # of the whole launch
    kinds: dict[str, KindTime]
    files: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()  # for each file, its key in the report's `sources`, or nothing
    # A file by its index, a line, and the index of the calling place. The kernel's own have -1.
    places: tuple[tuple[int, int, int], ...] = ()
    lines: tuple[tuple[int, str, float], ...] = ()  # a place, a kind and its clocks there
    live: tuple[tuple[int, int], ...] = ()  # a place, and the VGPRs that it fills at their peak

    def chain(self, place: int) -> CallChain:
        """Callers come before their callees in `places`. A damaged file's chain just ends."""
        found, end = [], len(self.places)
        while 0 <= place < end and 0 <= self.places[place][0] < len(self.files):
            end, (file, line, place) = place, self.places[place]
            found.append(SourceLine(self.files[file], line))
        return tuple(found)


class MoreWaves(Struct, frozen=True, kw_only=True, gc=False):
    """The same code and launch, with the fewest more waves that help, or else with the most."""

    waves: int  # on each SIMD
    seconds: float
    speed: Speed  # against the launch as it is


class TimedLaunch(Struct, frozen=True, kw_only=True):
    """One of a kernel's recorded launches, and the modelled times of one version on it."""

    number: int  # It is the same for all versions of the kernel in one run.
    weight: int  # the launches that it stands for; 1 for an autotuner's trial
    time: Time
    launch: LaunchTime

    @property
    def seconds(self) -> float:
        return self.weight * self.launch.seconds


class RecordedTime(Struct, frozen=True, kw_only=True):
    """The modelled time of all of a kernel's recorded launches."""

    launches: int
    mean_seconds: float  # of one of them
    # If they are not all alike: those that have nearly all of the time, the one with most first.
    shapes: tuple[TimedLaunch, ...] = ()

    @property
    def seconds(self) -> float:
        return self.launches * self.mean_seconds


class NoTime(Struct, frozen=True, kw_only=True):
    """Why a kernel whose code is at hand has no modelled time."""

    reason: NoTimeReason
    detail: str = ""  # for people: the loop, the instruction or the GPU


class Finding(Struct, frozen=True, kw_only=True):
    """A known way to waste time, which the final code has."""

    kind: FindingKind
    count: int  # of instructions; for `cas-loop` and `instruction-cache`, of loops
    share: float  # of the launch's modelled time, that its cure would save
    loop: str | None = None  # the label of its header
    file: str | None = None
    line: int | None = None
    calls: CallChain = ()  # that lead to that line, the innermost first
    summary: str = ""
    cure: str = ""

    @property
    def chain(self) -> CallChain:
        return (SourceLine(self.file, self.line), *self.calls) if self.file and self.line else ()


class Estimate(Struct, frozen=True, kw_only=True):
    """Peak pressure before register allocation, and the cycles of one wave alone."""

    sgpr: int
    vgpr: int
    agpr: int
    cycles: int
    weighted_cycles: int = 0  # blocks weighted by their estimated frequency
    waves: int = 0
    excess: int = 0  # vector registers over the budget: spills are likely
    sgpr_excess: int = 0


class FixedRegisters(Struct, frozen=True, kw_only=True):
    """The counts that a function cannot go below, where they are more than its pressure."""

    vgpr: int
    agpr: int
    cause: Literal["inline assembly", "calling convention", "callee"]
    callee: str | None = None
    sgpr: int = 0  # with VCC and the other reserved ones, as llc counts; 0 if only pressure counts
    numbered_sgpr: int = 0  # the same without the reserved ones


class CallSites(Struct, frozen=True, kw_only=True):
    callees: tuple[str, ...]  # in the module
    unknown: bool  # it also calls through a pointer, or out of the module
    live_vgprs: int  # the most that stay live across one call
    vgpr_budget: int
    wave_size: int
    reserved_sgprs: int = 0  # above the numbered ones


class Stack(Struct, frozen=True, kw_only=True):
    """What is in scratch before any spill."""

    private_bytes: int  # for each lane: arrays and other variables, the callees' too
    dynamic: bool  # its size depends on the run
    # The lines that index its own arrays by a variable. Any one keeps a whole array in scratch.
    variable_indices: tuple[SourceLine, ...] = ()


class Queries(Struct, frozen=True, kw_only=True):
    """How pressure questions were answered while scheduling."""

    diff: int = 0
    tracker: int = 0
    checked: int = 0
    mismatches: int = 0
    fallbacks: dict[str, int] = {}  # tracker queries, by reason


class Regions(Struct, frozen=True, kw_only=True):
    total: int = 0
    changed: int = 0
    largest: int = 0
    unmodelled_iglp: int = 0  # kept in input order
    unknown_opcodes: int = 0  # kept in place, as boundaries
    rematerialised: int = 0


class Curve(Struct, frozen=True, kw_only=True):
    """Vector registers along the function, each point the peak of an equal share of it."""

    before: tuple[int, ...]
    after: tuple[int, ...]
    steps: tuple[tuple[int, int], ...]  # (waves, most vector registers that allow them)
    budget: int


class Verdict(Struct, frozen=True, kw_only=True):
    """What `best` concluded, against a lower bound on pressure."""

    outcome: Outcome
    bound: int  # no order of these instructions needs fewer vector registers
    registers: int  # what our schedule needs
    next_wave_at: int | None  # most registers that give one more wave; None at the ceiling
    gap: int  # registers still to cut for that wave
    scalar_gap: int = 0  # the same for SGPRs
    speed: Speed | None = None  # by modelled time, against `llvm`


class Allocated(Struct, frozen=True, kw_only=True):
    """Figures from llc after register allocation. None where llc gives no number."""

    occupancy: int | None = None
    sgpr: int | None = None
    vgpr: int | None = None
    agpr: int | None = None
    vgpr_spills: int | None = None
    sgpr_spills: int | None = None
    scratch_bytes: int | None = None
    lds_bytes: int | None = None
    resolved_occupancy: int | None = None  # where llc prints an expression: its value
    time: Time | None = None  # of a kernel
    launch: LaunchTime | None = None  # of a kernel
    no_time: NoTime | None = None  # in place of those two
    recorded: RecordedTime | None = None  # Then those two are of the launch with the most time.
    findings: tuple[Finding, ...] = ()  # the costliest first
    profile: TimeProfile | None = None  # of `launch`
    more_waves: MoreWaves | None = None  # of `launch` too, unless the hardware runs no more
    can_launch: bool | None = None  # of a kernel
    dynamic_stack: bool | None = None  # if so, `scratch_bytes` is only a floor
    proof: Proof | None = None  # only of our code
    # Both are without callees. Built code has its instructions counted only when it is timed.
    instructions: int | None = None
    code_bytes: int | None = None
    settings: dict[str, str] | None = None  # the attributes that its schedule line gives the kernel

    @property
    def waves(self) -> int | None:
        return self.occupancy if self.occupancy is not None else self.resolved_occupancy

    @property
    def launch_seconds(self) -> float | None:
        """The modelled time of a launch. With a recording, it is the mean of the recorded ones."""
        if self.recorded:
            return self.recorded.mean_seconds
        return self.launch.seconds if self.launch else None

    @property
    def helpful_waves(self) -> int:
        """The fewest waves with which the same code would be faster, or 0 if more do not help."""
        more = self.more_waves
        return more.waves if more and more.speed == "faster" else 0

    def untimed(self) -> "Allocated":
        return replace(
            self,
            time=None,
            launch=None,
            no_time=None,
            recorded=None,
            findings=(),
            profile=None,
            more_waves=None,
        )

    def resources(self) -> "Allocated":
        """Only the figures that every run has, be it timed or not, and of whichever release."""
        return replace(self.untimed(), instructions=None, code_bytes=None)


class LlvmStages(Struct, frozen=True, kw_only=True):
    """Our measure of LLVM's own code between its passes, so that `compare` can blame one."""

    scheduled: Estimate
    clauses: Estimate


class Advice(Struct, frozen=True, kw_only=True):
    """What to ship: our schedule, LLVM's, or LLVM's with a flag that gains as much."""

    use: Literal["ours", "llvm", "flag"]
    flag: str | None = None
    attribute: str | None = None


class MfmaShadow(Struct, frozen=True, kw_only=True):
    slots: int
    salu_before: int
    salu_after: int


class MirFiles(Struct, frozen=True, kw_only=True, omit_defaults=True):
    before: str
    after: str
    llvm: str | None = None  # LLVM's own schedule of MIR input, with --verify


class Timing(Struct, frozen=True, kw_only=True):
    cached: bool = False
    schedule_seconds: float = 0.0  # liveness, DAG and strategy; no parsing or printing
    compile_seconds: float | None = None  # this function's share of the direct llc run
    passes: dict[str, float] = {}  # the seconds of its slowest, where that run was slow


class MeasuredSize(Struct, frozen=True):
    """Launches of one shape that take about as long, and so probably do the same work."""

    launches: int
    nanoseconds: float  # their mean
    deviation: float  # their standard deviation, as a share of that


class MeasuredLaunches(Struct, frozen=True, kw_only=True):
    """Those of a kernel's launches that have one shape, where the trace tells shapes."""

    workgroup_size: tuple[int, int, int] | None = None
    grid: tuple[int, int, int] | None = None  # in work-groups
    lds_bytes: int | None = None  # static and launch-time
    dynamic_lds_bytes: int | None = None  # where the trace has only those given at launch
    launches: int
    nanoseconds: float  # their median
    spread: float  # their interquartile range, as a share of that
    sizes: tuple[MeasuredSize, ...] = ()  # the shortest first
    stray_nanoseconds: float = 0.0  # The sum of a few slow launches, which no size has.

    @property
    def shape(self) -> object:
        return self.workgroup_size, self.grid


class Measured(Struct, frozen=True, kw_only=True):
    """What a GPU has measured of a kernel."""

    nanoseconds: float  # of one launch: the mean over launches of their shape's median, or size
    launches: int
    share: float  # of the time of all the trace's kernels
    shapes: tuple[MeasuredLaunches, ...] = ()  # those with the most time, in that order
    # These tell whether it is of the row's code.
    vgprs: int | None = None  # as the trace has them, which is rounded up
    scratch_bytes: int | None = None
    files: tuple[str, ...] = ()  # a digest of the launches of each file that has the kernel
    age_hours: int = 0  # of the newest of those, when it was read


class Recorded(Struct, frozen=True, kw_only=True):
    """What a recording says of a kernel."""

    kernel: str = ""  # its name there, with a Triton kernel's configuration; empty if it lacks it
    launches: int = 0  # An autotuner's trials are timed, but not counted.
    share: float | None = None  # of the modelled time of all recorded kernels that have a row


class Candidate(Struct, frozen=True, kw_only=True):
    """An order, settings or both, which are fit to ship, for `tune` to try on a GPU."""

    label: str
    schedule: str  # its line
    figures: Allocated
    listing: "Listing | None" = None


class Tried(Struct, frozen=True, kw_only=True):
    """One combination of settings and an order that `best` has compiled a kernel with."""

    settings: dict[str, str]
    has_order: bool = False  # one of ours; otherwise LLVM's scheduler has made it
    launch_seconds: float | None = None  # None if LLVM has failed with these settings
    speed: Speed | None = None  # against `llvm`; None if it must not ship
    refusal: str | None = None  # why it must not: a check has objected, or LLVM has failed


class RegionGap(Struct, frozen=True, kw_only=True):
    """A region that LLVM schedules worse than we do. Each pair has LLVM's figure, then ours."""

    block: int  # its number in the MIR
    index: int  # among the regions of that block
    instructions: int
    loop_depth: int
    cycles: tuple[int, int]  # of a lone wave whose loads go to memory, before register allocation
    registers: tuple[int, int]  # the peak of the vector ones
    line: SourceLine | None = None  # that has most of its instructions


class Tuned(Struct, frozen=True, kw_only=True):
    """What `tune` has found. Changes are of measured time, from LLVM's schedule to ours."""

    outcome: Literal["faster", "not faster", "not applied", "ambiguous", "unfinished"]
    tried: int = 0
    label: str = ""  # of the best candidate
    change: float | None = None
    interval: tuple[float, float] | None = None  # with 95% confidence
    reproducers: tuple[str, ...] = ()  # of the candidates under which the command fails


class Rank(Struct, frozen=True, kw_only=True):
    """Among the configurations of one Triton kernel, by modelled time for equal work."""

    place: int  # from 1
    of: int
    relative_time: float  # to that of the first


class Budget(Struct, frozen=True, kw_only=True):
    """The vector registers that a function may have before it spills."""

    registers: int
    set_by: BudgetSource
    attributes: dict[str, str] = {}  # those of its IR that bear on registers


class Listing(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A kernel's final instructions, for showing two versions side by side."""

    digest: str
    wave_size: int
    packed: bytes = b""  # the text under Zstandard; empty where it is kept elsewhere
    code: str = ""  # the digest without its source lines, if it has any

    def has_code_of(self, other: "Listing") -> bool:
        """Whether the two have the same instructions, wherever in the source those come from."""
        same_code = (self.code or self.digest) == (other.code or other.digest)
        return same_code or self.digest == other.digest


class Withheld(Struct, frozen=True, kw_only=True):
    """One reason why an order must not ship."""

    reason: WithheldReason
    detail: str = ""  # for people: what exactly was found


class Row(Struct, kw_only=True):
    """One function, on one GPU, under one strategy. A failed row has no figures.

    Read and change its compiled code through `scheduler_core.versions.Versions`, which knows what
    `final`, `control`, `llvm`, `shipped`, `listings` and `withheld` mean together.
    """

    module: str
    name: str
    mcpu: str
    strategy: str
    status: Literal["ok", "failed"] = "ok"
    error: str | None = None
    failure: Failure | None = None
    reproducer: str | None = None  # a file that fails alone in the same way
    kernel: bool = False
    configuration: str | None = None  # of a Triton kernel: its tile and its options
    rank: Rank | None = None
    measured: Measured | None = None
    recorded: Recorded | None = None  # of a kernel, in a run with a recording
    tuned: Tuned | None = None
    candidates: tuple[Candidate, ...] = ()  # only on their way to `tune`
    calls: bool = False
    is_stub: bool = False  # a kernel that never ends but in a trap, and so only reports an error
    instructions: int = 0
    fingerprint: str | None = None  # of the instructions, without symbol names
    hints: Hints | None = None
    occupancy: Occupancy | None = None
    budget: Budget | None = None
    before: Estimate | None = None
    after: Estimate | None = None
    estimated_time: Time | None = None  # of a kernel in our order, at the waves that we forecast
    fixed_registers: FixedRegisters | None = None
    call_sites: CallSites | None = None
    stack: Stack | None = None
    queries: Queries | None = None
    regions: Regions | None = None
    curve: Curve | None = None  # only where registers limit the function, or nearly do
    verdict: Verdict | None = None
    toolchain: str | None = None  # the build of the LLVM that made it
    route: Route | None = None  # how `final` was compiled
    final: Allocated | None = None
    control: Allocated | None = None
    llvm: Allocated | None = None
    shipped: Allocated | None = None  # only where a schedule of ours ships; else `llvm` does
    withheld: tuple[Withheld, ...] = ()
    schedule: Fate | None = None
    identity: str | None = None  # where a schedule can be stored: how a kernel's stored line starts
    llvm_stages: LlvmStages | None = None
    advice: Advice | None = None
    tried: tuple[Tried, ...] = ()  # by `best`, if it has found any settings worth a compile
    gaps: tuple[RegionGap, ...] = ()  # where an order of `best` wins; the largest first
    mfma_shadow: MfmaShadow | None = None
    notes: tuple[str, ...] = ()
    mir: MirFiles | None = None
    asm: str | None = None
    listings: dict[str, Listing] = {}  # by the name of their figures: llvm, final or shipped
    timing: Timing = field(default_factory=Timing)
    # Only a migration sets these two.
    cycle_model: Literal["gcnsched", "llvm"] = "gcnsched"
    has_stack_facts: bool = True  # `stack` and `can_launch` were measured

    @property
    def is_tritons(self) -> bool:
        """Whether it is a Triton kernel, whose author has other cures than a HIP author."""
        return bool(self.configuration) or self.route == "triton"

    @property
    def is_built(self) -> bool:
        """Whether it was read from a code object, and so has only `llvm` and `occupancy`."""
        return self.after is None and self.llvm is not None and self.strategy != "llvm"
