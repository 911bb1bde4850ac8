"""Passwords, TLS, and what a submission may and may not make a worker do."""

import re
import subprocess
from contextlib import closing
from urllib.parse import quote

import pytest
from kombu.exceptions import OperationalError

from scheduler_core.errors import InputError
from tests.service.rig import finish
from tests.support.cli import gcnsched, stable_rows, submit
from tests.support.llc import run_llc, tool
from tests.support.redis import RedisServer, free_port, wait_for
from tests.support.service import Worker
from worker.code_identity import code_version
from worker.errors import ServiceError
from worker.protocol import Job, Shard, Unit
from worker.service import flags
from worker.service.broker import TASK, make_app
from worker.service.store import records
from worker.service.store.address import parse_address
from worker.service.store.connection import connect
from worker.service.store.runs import Opening, Runs, task_item

PASSWORD = "s3cret/with@odd#signs"
DOCUMENTED_ACL = "~gcnsched:* +@all -@dangerous +info"
SHARD = Shard(
    module="m", mcpu="gfx90a", kind="ir", code=b"", units=(Unit(functions=("f",)),), label="m/0"
)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:s3cret/half@host/0",
        "redis://:s3cret?half@host/0",
        "redis://:s3cret#half@host/0",
        "redis://:1/s3cret@host",
        "redis://:s3cret@host:port",
        "redis://:s3cret@[::1",
        "redis://:s3cret@host/0?s3cret=1",
        "http://:s3cret@host",
        "unix://:s3cret@relative/path",
        "rediss://:s3cret@host?ssl_cert_reqs=none",
        "rediss://:s3cret@host?ssl_check_hostname=false",
        "rediss://:s3cret@host?ssl_ca_certs=/no/such/file",
        "s3cret",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError) as refusal:
        parse_address(url)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        f"redis://me:{quote(PASSWORD, safe='')}@[::1]:7000/3",
        f"unix:///a%20b/redis.sock?db=3&username=me&password={quote(PASSWORD)}",
    ],
)
def test_celery_reads_an_address_as_we_do(url):
    address = parse_address(url)
    assert PASSWORD not in f"{address} {address!r}"
    with make_app(address).connection_for_write() as connection:
        channel = object.__new__(connection.transport.Channel)  # one that does not connect
        channel.connection = connection.transport
        theirs = channel._connparams()
    assert (theirs["username"], theirs["password"], theirs["db"]) == ("me", PASSWORD, 3)
    assert (theirs.get("path") or (theirs["host"], theirs["port"])) in (
        "/a b/redis.sock",
        ("::1", 7000),
    )


@pytest.fixture
def tls(tmp_path):
    """A Redis with a confined user, and a certificate of its own making for `localhost`."""
    key, certificate, port = tmp_path / "key.pem", tmp_path / "cert.pem", free_port()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    names = ("-addext", "subjectAltName=DNS:localhost")
    command = [tool("openssl"), *request.split(), *names, "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    options = ("--bind", "127.0.0.1", "--tls-port", str(port), "--tls-auth-clients", "no")
    files = ("--tls-cert-file", certificate, "--tls-key-file", key)
    user = ("--user", "service", "on", f">{PASSWORD}", *DOCUMENTED_ACL.split())
    with RedisServer(*options, *files, *user, password=PASSWORD) as server:
        login = f"service:{quote(PASSWORD, safe='')}"
        yield server, f"rediss://{login}@localhost:{port}/2?ssl_ca_certs={certificate}"


def test_a_run_over_tls_shows_the_password_nowhere(tls, module, undisturbed):
    server, url = tls
    with Worker(url) as worker:
        server.restart()  # for Celery's complaints
        report = submit(module, "--redis", url)
        assert stable_rows(report) == undisturbed
        wrong = gcnsched("runs", "--redis", url.replace("s3cret", "s3cret-wrong"), status=3)
        assert "refused us" in wrong.stderr
        misplaced = gcnsched("status", url, "--redis", url, status=2)
        assert "s3cret" not in f"{worker.log()} {report} {wrong.stderr} {misplaced.stderr}"


def test_both_clients_check_the_certificate(tls):
    _, url = tls
    for untrusted in (url.split("?")[0], url.replace("localhost", "127.0.0.1")):
        address = parse_address(untrusted)
        with pytest.raises(ServiceError, match="certificate verify failed"):
            connect(address)
        broker = make_app(address).connection_for_write()
        with broker, pytest.raises(OperationalError, match="certificate verify failed"):
            broker.ensure_connection(max_retries=0)


@pytest.mark.parametrize(
    "flag",
    [
        "-load=plugin.so",
        "-load-pass-plugin=plugin",
        "@flags",
        "-o=out",
        "-info-output-file=out",
        "-pass-remarks-output=out",
        "-mattr=/a/path",
        "-O2 -o out",
        "-O2\n",
        "input.ll",
    ],
)
def test_flags_that_name_files_are_refused(flag):
    with pytest.raises(InputError, match="do not allow"):
        flags.refuse_unlisted_flags(["-O2", "--mattr=+xnack,-sramecc", flag])


def test_llc_knows_the_allowed_flags_and_none_takes_a_file():
    listing = subprocess.check_output([tool("llc-22"), "--help-list-hidden"], text=True)
    values = dict(re.findall(r"^  --?([\w-]+)(\S*)", listing, re.MULTILINE))
    only_in_llvm_19 = {"amdgpu-enable-max-ilp-scheduling-strategy", "amdgpu-enable-power-sched"}
    unlisted = flags._ALLOWED - values.keys() - only_in_llvm_19 - {"O0", "O1", "O2", "O3"}
    run_llc("", "gfx90a", *(f"-{name}=0" for name in unlisted))  # as switches, or it fails
    assert not [name for name in flags._ALLOWED if re.search("file|path|dir", values.get(name, ""))]


def test_a_worker_trusts_no_client_to_have_checked(rig, module, tmp_path):
    flag = f"-info-output-file={tmp_path / 'written'}"
    assert "do not allow" in rig.command("submit", module, "--llc-arg", flag, status=2).stderr
    assert rig.runs() == []

    worker = rig.worker()
    _, llc = rig.snapshot().workers[0].llvms
    spec = records.Spec(job=Job(llc_args=("-time-passes", flag)), use_cache=False)
    opening = Opening("forged", code_version(), llc.version, llc.build, "", spec)
    Runs(rig.connection).create(opening)
    Runs(rig.connection).append("forged", 0, task_item(SHARD, Job()))
    assert "do not allow" in finish(rig.start_client("results", "forged"), status=3).stderr
    assert not (tmp_path / "written").exists()

    with closing(make_app(rig.connection.address)) as app:
        for serializer in ("pickle", "json"):
            app.send_task(TASK, queue=opening.pool, serializer=serializer)
    wait_for(lambda: "untrusted content of type json" in worker.log())
    refused = re.findall(r"Refusing to deserialize untrusted content of type (\w+)", worker.log())
    assert set(refused) == {"pickle", "json"}


def test_size_limits_hold_both_ways(monkeypatch):
    packed = records.pack(SHARD)
    monkeypatch.setattr(records, "MOST_UNPACKED_BYTES", 50)
    with pytest.raises(records.TooLarge):
        records.pack(SHARD)
    with pytest.raises(records.Damaged, match="size limit"):
        records.unpack(packed, Shard)
