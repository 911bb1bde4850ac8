"""The deployment files, as far as they can be run or checked without Docker."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from tests.service.rig import llc_wrapper
from tests.support.cli import COMMAND, gcnsched, stable_rows, submit
from tests.support.llc import tool
from tests.support.prometheus import DEPLOY
from tests.support.redis import free_port
from tests.support.service import descendants, wait_until_gone


def test_the_stack_starts_serves_a_run_and_stops(module, undisturbed, tmp_path):
    launcher = tmp_path / "gcnsched"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    launcher.chmod(0o755)
    with tempfile.TemporaryDirectory() as state:
        ports = {"EXPORTER_PORT": str(free_port()), "PROMETHEUS_PORT": str(free_port())}
        env = os.environ | ports | {"GCNSCHED": launcher, "STACK_DIR": state, "WORKER_JOBS": "1"}
        (folder := tmp_path / "my llvm").mkdir()
        env["WORKER_OPTIONS"] = f"--llc '{llc_wrapper(folder)}' --allow-flag some-flag"

        def stack(verb):
            command = [DEPLOY / "stack.sh", verb]
            return subprocess.run(command, env=env, capture_output=True, text=True)

        try:
            started = stack("start")
            assert started.returncode == 0, started.stderr
            assert stack("start").stdout == started.stdout
            url = re.search(r"GCNSCHED_REDIS=(\S+)", started.stdout)[1]
            assert stable_rows(submit(module, env={"GCNSCHED_REDIS": url})) == undisturbed
            assert stack("status").stdout.count("running") == 4
            assert "+some-flag" in Path(state, "worker.log").read_text()
            pids = [int(path.read_text().split()[0]) for path in Path(state).glob("*.pid")]
            family = pids + [child for pid in pids for child in descendants(pid)]
        finally:
            stack("stop")
        wait_until_gone(family)
        assert stack("status").stdout.count("stopped") == 4


def test_compose_has_no_default_password_and_publishes_only_on_loopback():
    text = (DEPLOY / "compose.yaml").read_text()
    assert set(re.findall(r"\$\{\w+_PASSWORD(..)", text)) == {":?"}
    services = yaml.safe_load(re.sub(r"\$\{\w+:-(.*?)\}", r"\1", text))["services"].values()
    ports = [port for service in services for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}
    mounts = [volume.split(":")[0] for service in services for volume in service.get("volumes", [])]
    assert [m for m in mounts if m.startswith(".") and not (DEPLOY / m).exists()] == []
    for service in services:
        if "build" in service:  # an unknown option would exit 2
            command = service["command"]
            gcnsched(*shlex.split(command) if isinstance(command, str) else command, "--help")


def test_the_dockerfile_copies_only_what_exists_and_is_let_in():
    copies = re.findall(r"^COPY (?!--)(.*) \S+$", (DEPLOY / "Dockerfile").read_text(), re.M)
    sources = set(" ".join(copies).split())
    assert sources == set(re.findall("!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text()))
    assert [name for name in sources if not (DEPLOY.parent / name).exists()] == []


def test_systemd_accepts_the_units(tmp_path):
    for unit in (DEPLOY / "systemd").iterdir():  # systemd-analyze wants the program to exist
        text = unit.read_text().replace("/opt/gcnsched/bin/gcnsched", sys.executable)
        (tmp_path / unit.name).write_text(text)
    command = [tool("systemd-analyze"), "verify", "--man=no", *tmp_path.iterdir()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "gcnsched" in done.stderr) == (0, False), done.stderr
