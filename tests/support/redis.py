"""A real redis-server on a private socket, which a test may kill and start again."""

import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry


def wait_for(condition, seconds=60, what="the condition"):
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as query:
        query.bind(("127.0.0.1", 0))
        return query.getsockname()[1]


class RedisServer:
    """Use as a context manager. `options` go to redis-server, and `prefix` before it."""

    def __init__(self, *options, password=None, prefix=()):
        assert shutil.which("redis-server"), "redis-server is not installed"
        # Not under pytest's tmp_path: a socket's path must stay below 108 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="gcnsched-redis-"))
        self.socket = str(self.folder / "redis.sock")
        login = f":{quote(password, safe='')}@" if password else ""
        self.url = f"unix://{login}{self.socket}"
        self.client = redis.Redis(
            unix_socket_path=self.socket, password=password, retry=Retry(NoBackoff(), 0)
        )
        self._command = [
            *prefix,
            *("redis-server", "--port", "0", "--unixsocket", self.socket),
            *("--unixsocketperm", "700", "--dir", str(self.folder), "--logfile", "redis.log"),
            *("--appendonly", "yes", "--save", "", "--maxmemory-policy", "noeviction"),
            *(("--requirepass", password) if password else ()),
            *options,
        ]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        self.process = subprocess.Popen(self._command)
        wait_for(self._answers, what="Redis to start")

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.client.connection_pool.disconnect()

    def restart(self, *, empty=False):
        self.kill()
        if empty:
            shutil.rmtree(self.folder / "appendonlydir")
        self.start()

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "redis.log").read_text()
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False
