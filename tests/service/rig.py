"""A private cluster for one test: its Redis, and the workers and clients that the test starts."""

import json
import re
import subprocess
import threading
from contextlib import contextmanager, suppress

import redis

from tests.support.cli import PATIENCE_SECONDS, gcnsched, stable_rows, start_gcnsched
from tests.support.redis import wait_for
from tests.support.service import Exporter, Worker
from worker.service.store.address import parse_address
from worker.service.store.connection import Connection
from worker.service.store.retry import through_outage
from worker.service.store.runs import Runs
from worker.service.store.snapshot import take_snapshot

FUNCTIONS = 12  # in the `module` fixture
SMALLEST_SHARDS = ("--shard-cost", 0)
ONE_SHARD = ("--shard-cost", 10**6)


class Rig:
    def __init__(self, server, processes):
        self.server = server
        self.url = server.url
        self.connection = Connection(parse_address(server.url))
        self._processes = processes

    def worker(self, *arguments, **options):
        return self._processes.enter_context(Worker(self.url, *arguments, **options))

    def exporter(self):
        return self._processes.enter_context(Exporter(self.url))

    def command(self, *arguments, **options):
        return gcnsched(*arguments, "--redis", self.url, **options)

    def report(self, *arguments, **options):
        return json.loads(self.command(*arguments, "--json", "-", **options).stdout)

    def detach(self, *arguments):
        return self.command("submit", *arguments, "--detach").stdout.strip()

    def start_client(self, *arguments, **options):
        client = start_gcnsched(*arguments, "--redis", self.url, "--json", "-", **options)
        self._processes.enter_context(client)
        self._processes.callback(client.kill)
        return client

    def runs(self):
        return through_outage(Runs(self.connection).all, 10)

    def snapshot(self):
        return through_outage(lambda: take_snapshot(self.connection), 10)

    def counter(self, name):
        return self.snapshot().counters.get(name, 0)

    def wait_for_run(self, condition):
        """The status of the newest run, once it meets the condition."""
        return wait_for(lambda: [run for run in self.runs()[-1:] if condition(run)])[0]

    def wait_for_claim(self):
        return self.wait_for_run(lambda run: run.sealed and run.shards_waiting < run.shards_pending)

    @contextmanager
    def full(self):
        self.server.client.config_set("maxmemory", 1)
        yield
        self.server.client.config_set("maxmemory", 0)

    @contextmanager
    def doubling_messages(self):
        """Queue a second copy of every Celery message. Yields the copies so far."""
        copies, watching, finished = [], threading.Event(), threading.Event()

        def double():
            while not finished.is_set():
                with suppress(redis.RedisError), self.server.client.monitor() as monitor:
                    watching.set()
                    while not finished.is_set():
                        line = monitor.connection.read_response(disable_decoding=True)
                        if re.search(rb'] "LPUSH" "gcnsched:\w{16}"', line):
                            # JSON, in the quoting of MONITOR, which for ASCII is JSON's again.
                            queue, message = line.decode().split('"LPUSH" ')[1].split(" ", 1)
                            self.server.client.rpush(json.loads(queue), json.loads(message))
                            copies.append(message)
                finished.wait(0.05)

        thread = threading.Thread(target=double, daemon=True)
        thread.start()
        assert watching.wait(30)
        try:
            yield copies
        finally:
            finished.set()
            self.server.client.ping()  # one more line, to wake the thread
            thread.join(10)


def finish(client, status=0, seconds=PATIENCE_SECONDS):
    """The ended client, with its stdout and stderr."""
    stdout, stderr = client.communicate(timeout=seconds)
    assert client.returncode == status, stderr
    return subprocess.CompletedProcess(client.args, status, stdout, stderr)


def rows_of(done):
    return stable_rows(json.loads(done.stdout))


def llc_wrapper(folder, first=""):
    """llc-22 as another build: a script that runs the shell command `first`, and then llc."""
    path = folder / "llc"
    path.write_text(f'#!/bin/sh\n{first}\nexec llc-22 "$@"\n')
    path.chmod(0o755)
    return path
