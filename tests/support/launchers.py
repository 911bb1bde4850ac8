"""Real launchers, and copies of LLVM's files that pass for other builds."""

import re
import subprocess
from pathlib import Path

from tests.support.llc import tool

# As the stubs in ROCm's wheels do, it starts a program beside itself under its own name.
_STUB = r"""
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>
int main(int count, char **words) {
  char self[4096] = "", target[8192];
  if (readlink("/proc/self/exe", self, sizeof self - 1) < 0) return 1;
  snprintf(target, sizeof target, "%s/%s", dirname(self), TARGET);
  return execv(target, words);
}
"""
_BUILD_ID = re.compile(rb"\x04\0\0\0.\0\0\0\x03\0\0\0GNU\0", re.DOTALL)


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def stub(path, target, *flags):
    command = [tool("gcc"), "-xc", "-", f'-DTARGET="{target}"', "-o", path, *flags]
    subprocess.run(command, input=_STUB, text=True, check=True)
    return path


def rebuilt(original, path, edit=(b"", b"")):
    """A copy with a build id of its own, and with one text replaced by another of its length."""
    content = bytearray(Path(original).read_bytes())
    content[_BUILD_ID.search(content).end()] ^= 0xFF
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(content.replace(*edit) if edit[0] else content)
    path.chmod(0o755)
    return path


def library_of(program, name):
    listing = subprocess.run(["ldd", tool(program)], capture_output=True, text=True, check=True)
    return Path(re.search(rf"{name}\S* => (\S+)", listing.stdout)[1])
