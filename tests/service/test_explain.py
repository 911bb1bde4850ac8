"""`explain` on a cluster gives the answer that it gives on one machine."""

import json

from tests.support.cli import gcnsched
from tests.support.examples import FOLDER


def test_a_worker_diagnoses_the_function_and_redis_caches_that(rig):
    question = ("explain", FOLDER / "nbody.ll", "nbody", "--verify", "--effort=1")
    local = json.loads(gcnsched(*question, "--no-cache", "--json=-").stdout)
    rig.worker()
    remote, again = rig.report(*question), rig.report(*question)
    cached = [answer["row"].pop("timing")["cached"] for answer in (local, remote, again)]
    assert cached == [False, False, True]
    assert rig.counter("cache_hits") == 2  # the rows of its strategy, and of `best`
    assert local["fixes"]
    assert remote == again == local
