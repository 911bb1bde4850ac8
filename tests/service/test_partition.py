"""Workers on other "hosts": network namespaces that this test makes, joined to Redis's by veth."""

import os
import subprocess
from contextlib import ExitStack

import pytest

from tests.service.rig import FUNCTIONS, SMALLEST_SHARDS, Rig, finish, rows_of
from tests.support.llc import tool
from tests.support.redis import RedisServer, wait_for
from tests.support.service import Worker

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make network namespaces")

HOSTS = (1, 2)


def namespace(host):
    return f"gcnsched-test-{os.getpid()}-{host}"


def ip(host, command):
    subprocess.run([tool("ip"), "-n", namespace(host), *command.split()], check=True)


def inside(host):
    return tool("ip"), "netns", "exec", namespace(host)


@pytest.fixture
def network():
    """Host N is 10.77.N.2, and reaches the hub at 10.77.N.1. Nothing touches the real network."""
    with ExitStack() as made:
        for host in ("hub", *HOSTS):
            subprocess.run([tool("ip"), "netns", "add", namespace(host)], check=True)
            made.callback(subprocess.run, ["ip", "netns", "delete", namespace(host)], check=True)
        for host in HOSTS:
            ip("hub", f"link add to{host} type veth peer name wire netns {namespace(host)}")
            for end, device, last in (("hub", f"to{host}", 1), (host, "wire", 2)):
                ip(end, f"address add 10.77.{host}.{last}/24 dev {device}")
                ip(end, f"link set {device} up")
        yield


def remote_worker(host, *hidden):
    """`ip netns exec` gives it mounts of its own, in which the `hidden` folders are empty."""
    mounts = "".join(f"mount -t tmpfs none {folder} && " for folder in hidden)
    prefix = (*inside(host), "sh", "-c", f'{mounts}exec "$@"', "sh")
    return Worker(f"redis://:secret@10.77.{host}.1", prefix=prefix)


def test_a_run_finishes_through_a_partition(network, module, undisturbed):
    listen = ("--port", "6379", "--bind", *(f"10.77.{host}.1" for host in HOSTS))
    with RedisServer(*listen, password="secret", prefix=inside("hub")) as server, ExitStack() as up:
        rig = Rig(server, up)
        hidden = (module.parent, server.folder, os.environ["XDG_CACHE_HOME"])
        first, second = (up.enter_context(remote_worker(host, *hidden)) for host in HOSTS)
        assert os.listdir(f"/proc/{first.process.pid}/root{module.parent}") == []
        first.hold()
        second.hold()
        client = rig.start_client("submit", module, *SMALLEST_SHARDS)
        rig.wait_for_run(lambda run: run.sealed and run.shards_waiting == FUNCTIONS - 2)

        ip("hub", "link set to1 down")
        first.release()  # it finishes its shard, and cannot tell Redis
        wait_for(lambda: rig.counter("retries") == 1, 15, "the first worker's lease to expire")
        second.release()
        rig.wait_for_run(lambda run: run.state == "done")
        assert rows_of(finish(client)) == undisturbed

        ip("hub", "link set to2 down")
        ip("hub", "link set to1 up")  # now the first must come back and serve a run alone
        again = rig.start_client("submit", module, "--no-cache")
        assert rows_of(finish(again)) == undisturbed
        assert rig.counter("functions:ok") == 2 * FUNCTIONS
