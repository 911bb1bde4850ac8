"""Nights that publish to a real Redis, and reach a real Prometheus."""

import json
import shutil

import pytest

from tests.support.cli import gcnsched, in_shell
from tests.support.llc import CASES
from tests.support.nights import Nights
from tests.support.prometheus import Prometheus
from tests.support.redis import RedisServer, wait_for
from tests.support.service import Exporter, Worker
from worker.service.metrics.suites import read_suites
from worker.service.store.address import parse_address
from worker.service.store.connection import connect


def test_five_nights_reach_prometheus(tmp_path):
    nights = Nights(tmp_path / "suite", suite_settings="verify = true")
    with (
        RedisServer() as redis,
        Exporter(redis.url) as exporter,
        Prometheus(tmp_path, exporter.port) as prometheus,
    ):

        def expect(regressions, *waves):
            def seen():
                metrics = ("gcnsched_suite_regressions", "gcnsched_suite_mean_waves")
                found = [prometheus.query(f'{metric}{{suite="smoke"}}') for metric in metrics]
                values = [value for samples in found for _, value in samples]
                alerting = "GcnschedRegression" in prometheus.firing()
                return values == [regressions, *waves] and alerting == bool(regressions)

            wait_for(seen, what=f"{regressions} regressions at {waves} waves")

        nights.run("--redis", redis.url, status=0)
        expect(0, 10)
        nights.edit(most_waves=6)
        nights.run("--redis", redis.url, status=1)
        expect(1, 6)
        (nights.folder / "kernels.ll").unlink()
        nights.run("--redis", redis.url, status=1)
        expect(2)  # its pattern matches nothing, and its module has vanished
        nights.edit(most_waves=6)
        nights.run("--redis", redis.url, status=1)
        expect(1, 6)
        assert nights.latest("compare.json")["hurt"][0]["since"] == nights.names()[1]
        nights.edit()
        nights.run("--redis", redis.url, status=0)
        expect(0, 10)
        page = (nights.history / nights.names()[-1] / "compare.html").as_uri()
        assert prometheus.query("gcnsched_suite_night_info")[0][0]["url"] == page

        nights.edit(most_waves=6)
        nights.run("--redis", redis.url, status=1)
        nights.run("--redis", redis.url, "--accept", "meant", status=0)
        expect(0, 6)


def test_a_suite_runs_on_the_cluster(tmp_path):
    nights = Nights(tmp_path / "suite", suite_settings="cluster = true")
    with RedisServer() as redis, Worker(redis.url):
        nights.run("--redis", redis.url, status=0)
        nights.edit(most_waves=6)
        nights.run("--redis", redis.url, status=1)
        run_id = nights.latest("results.json")["run"]["id"]
        assert redis.client.keys(f"*{run_id}*")


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full", ">/dev/full 2>&-"])
def test_every_suite_is_recorded_and_published_whatever_becomes_of_the_output(
    tmp_path, redirection
):
    nights = Nights(tmp_path / "suite", suite_settings='[suites.second]\ninputs = ["*.ll"]')
    nights.run(status=0)
    nights.edit(most_waves=6)
    with RedisServer() as redis:
        done = in_shell(redirection, "nightly", nights.manifest, "--redis", redis.url)
        suites = read_suites(connect(parse_address(redis.url)))
    assert done.returncode == 2
    assert {name: run.regressions for name, run in suites.items()} == {"smoke": 1, "second": 1}


def test_a_night_is_kept_when_it_cannot_be_published(tmp_path):
    nights = Nights(tmp_path / "suite")
    with RedisServer() as redis:
        redis.kill()
        assert "cannot reach Redis" in nights.run("--redis", redis.url, status=3).stderr
    assert len(nights.names()) == 1


@pytest.mark.parametrize("gates", ['figures = "llvm"', ""], ids=["llvm", "by default"])
def test_the_exporter_gives_the_figures_that_ship_as_the_night_does(gates, tmp_path):
    folder = shutil.copytree(CASES / "gate", tmp_path / "gate")
    manifest = folder / "nightly.toml"
    manifest.write_text(manifest.read_text().replace('figures = "llvm"', gates))
    with RedisServer() as redis, Exporter(redis.url) as exporter:
        gcnsched("nightly", manifest, "--redis", redis.url)
        published = exporter.scrape()
    (night,) = json.loads((folder / "history/metrics/history.json").read_text())["nights"]
    spills = [value for name, value in published.items() if "suite_spilled_vgprs" in name]
    assert spills == [night["totals"]["spilled_vgprs"]] == [40]
