"""The decision rule, against made-up GPUs whose true times are known."""

from math import log
from random import Random

import pytest

from submit.tune.race import LLVM, Race
from submit.tune.statistics import student_quantile

TRIALS = 200


def race(truths, seed, most_runs=39, fails=lambda trial: False, drift=0.003):
    """Each run has 2% of noise: half of its variance is shared by all kernels."""
    random = Random(seed)
    slope, runs = random.uniform(-drift, drift), []

    def run(trial):
        runs.append(trial)
        if fails(trial):
            return None
        shared = random.gauss(0, 0.02 / 2**0.5) + slope * len(runs)
        times = {n: 1 if order == LLVM else truths[n][order] for n, order in trial.items()}
        return {n: log(t) + shared + random.gauss(0, 0.02 / 2**0.5) for n, t in times.items()}

    found = Race({name: len(each) for name, each in truths.items()}, run, most_runs)
    found.finish()
    assert found.runs == len(runs) <= most_runs
    return found


def shipped(times):
    """The true time of what ships, in each trial. The model's order of candidates is random."""
    found = []
    for seed in range(TRIALS):
        truths = {str(n): Random(f"{seed} {n}").sample(times, len(times)) for n in range(5)}
        kernels = race(truths, seed).kernels
        found += [truths[n][k.left[0]] if k.wins() else None for n, k in kernels.items()]
    return found


def test_where_nothing_is_faster_hardly_anything_ships():
    found = shipped([1.0] * 5)
    assert sum(each is not None for each in found) <= 0.01 * len(found)


@pytest.mark.parametrize("others", [[1.0] * 4, [1.02, 1.05, 1.1, 1.3], []])
def test_a_gain_of_five_percent_is_found(others):
    found = shipped([0.95, *others])
    assert found.count(0.95) >= 0.9 * len(found)
    assert all(each <= 1 for each in found if each)


def test_a_slower_order_never_ships():
    assert set(shipped([1.01, 1.02, 1.03, 1.05, 1.2])) == {None}


@pytest.mark.parametrize("kernels", [100, 1000])
def test_runs_do_not_grow_with_kernels(kernels):
    found = race({str(n): [1.0, 1.1, 0.9, 1.0, 1.02] for n in range(kernels)}, seed=0)
    assert found.runs + 1 <= 30  # one more finds the hot kernels
    assert all(each.wins() and each.left == [2] for each in found.kernels.values())


def test_a_failing_order_among_a_thousand_kernels_is_found_and_costs_only_itself():
    truths = {str(n): [0.8, 0.9, 1.0] for n in range(1000)}
    found = race(truths, seed=0, fails=lambda trial: trial.get("617") == 0)
    assert {name: each.failing for name, each in found.kernels.items() if each.failing} == {
        "617": [0]
    }
    assert found.kernels["617"].left == [1]
    assert all(each.wins() for each in found.kernels.values())


def test_orders_that_fail_only_together_do_not_both_ship():
    def fails(trial):
        return trial.get("a") == trial.get("b") == 0

    kernels = race({name: [0.8] for name in "abcd"}, seed=0, fails=fails).kernels
    assert not (kernels["a"].wins() and kernels["b"].wins())


def test_students_quantiles_are_those_of_the_tables():
    found = [student_quantile(*each) for each in ((0.975, 3), (0.999, 10), (0.05, 21))]
    assert found == pytest.approx([3.182, 4.144, -1.721], abs=0.001)
