"""What holds for every strategy on any function."""

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from scheduler_core.driver.figures import estimate_in_order
from scheduler_core.model.function_model import FunctionModel
from tests.support.core import WITH_ORDERS, evaluate, examples, load
from tests.support.mir_interpreter import differences, run_mir
from tests.support.mir_module import mir_module
from tests.support.random_mir import GPUS, functions, random_body


def assert_same_result(text, mcpu, seed, **options):
    evaluation = evaluate(text, mcpu, strategies=WITH_ORDERS, effort=1, **options)
    assert [row.error for row in evaluation.rows] == [None] * len(WITH_ORDERS)
    expected = run_mir(text, seed)
    schedules = {evaluation.after(strategy).text: strategy for strategy in WITH_ORDERS}
    for scheduled, strategy in schedules.items():
        assert differences(expected, run_mir(scheduled, seed)) == [], strategy
    return evaluation


@examples(80)
@given(functions(), st.integers(0, 99), st.sampled_from(["occupancy", "latency"]))
def test_every_schedule_passes_the_check_and_runs_to_the_same_result(case, seed, objective):
    assert_same_result(*case, seed, objective=objective)


@examples(40)
@given(st.sampled_from(GPUS), st.integers(0, 1 << 32), st.integers(1, 4))
def test_the_same_holds_where_registers_cost_waves(mcpu, seed, blocks):
    """Ballast lifts pressure to just above a step, where the later stages come into play."""
    body = random_body(seed, mcpu, 50, blocks)
    (row,) = evaluate(mir_module({"f": body}, mcpu), mcpu, strategies=("none",)).rows
    step = {"gfx942": 128, "gfx1100": 96}[mcpu]
    ballast = [f"%{1000 + n}" for n in range(step + 1 + seed % 4 - row.before.vgpr)]
    loads = "".join(f'INLINEASM &"", 1, 10, def {name}:vgpr_32\n' for name in ballast)
    body = body.replace("bb.0:\n", f"bb.0:\n{loads}SCHED_BARRIER 0\n")
    body += "".join(f", implicit {name}" for name in ballast)
    evaluation = assert_same_result(mir_module({"f": body}, mcpu), mcpu, seed)
    for row in evaluation.rows:
        assert row.before.waves < row.occupancy.initial
        if row.strategy in ("max-occupancy", "best"):
            assert row.after.waves >= row.before.waves


@examples(12)
@given(functions())
def test_strategies_in_one_run_give_the_rows_of_separate_runs(case):
    def outcome(evaluation, row):
        return replace(row, timing=None), evaluation.after(row.strategy).text

    together = evaluate(*case, strategies=WITH_ORDERS[::-1], effort=1)
    for row in together.rows:
        alone = evaluate(*case, strategies=(row.strategy,), effort=1)
        assert outcome(alone, alone.rows[0]) == outcome(together, row)


@examples(25)
@given(functions())
def test_after_describes_the_emitted_text(case):
    scheduler, (document,) = load(*case, strategies=WITH_ORDERS, effort=1)
    evaluation = scheduler.evaluate(document)
    for row in evaluation.rows:
        printed = FunctionModel(scheduler.analyse(evaluation.after(row.strategy)))
        assert estimate_in_order(printed, None) == row.after, row.strategy
    assert evaluation.after("none").text.endswith(document.text[document.text.index("\nbody:") :])
