"""Nights that publish to a real Redis, and reach a real Prometheus."""

from tests.support.nights import Nights
from tests.support.prometheus import Prometheus
from tests.support.redis import RedisServer, wait_for
from tests.support.service import Exporter, Worker


def test_three_nights_reach_prometheus(tmp_path):
    nights = Nights(tmp_path / "suite", suite_settings="verify = true")
    with (
        RedisServer() as redis,
        Exporter(redis.url) as exporter,
        Prometheus(tmp_path, exporter.port) as prometheus,
    ):

        def expect(regressions, waves):
            def seen():
                metrics = ("gcnsched_suite_regressions", "gcnsched_suite_mean_waves")
                found = [prometheus.query(f'{metric}{{suite="smoke"}}') for metric in metrics]
                values = [value for samples in found for _, value in samples]
                alerting = "GcnschedRegression" in prometheus.firing()
                return values == [regressions, waves] and alerting == bool(regressions)

            wait_for(seen, what=f"{regressions} regressions at {waves} waves")

        nights.run("--redis", redis.url, status=0)
        expect(0, 10)
        nights.edit(most_waves=6)
        for _ in range(2):
            nights.run("--redis", redis.url, status=1)
            expect(1, 6)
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


def test_a_night_is_kept_when_it_cannot_be_published(tmp_path):
    nights = Nights(tmp_path / "suite")
    with RedisServer() as redis:
        redis.kill()
        assert "cannot reach Redis" in nights.run("--redis", redis.url, status=3).stderr
    assert len(nights.names()) == 1
