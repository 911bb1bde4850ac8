"""A manifest with one suite, whose kernel a test can make worse from night to night."""

import json

from tests.support.cli import gcnsched
from tests.support.tiny import tiny_module


class Nights:
    def __init__(self, folder, settings="", suite_settings=""):
        folder.mkdir()
        self.folder, self.history = folder, folder / "history" / "smoke"
        self.manifest = folder / "nightly.toml"
        suite = f'[suites.smoke]\ninputs = ["*.ll"]\n{suite_settings}\n'
        self.manifest.write_text(f"jobs = 1\n{settings}\n{suite}")
        self.edit()

    def edit(self, most_waves=10, names=("kernel",)):
        limit = f'"amdgpu-waves-per-eu"="4,{most_waves}" "target-cpu"'
        (self.folder / "kernels.ll").write_text(tiny_module(*names).replace('"target-cpu"', limit))

    def run(self, *arguments, status):
        return gcnsched("nightly", self.manifest, *arguments, status=status)

    def index(self):
        return json.loads((self.history / "history.json").read_text())

    def names(self):
        return [night["name"] for night in self.index()["nights"]]

    def latest(self, file):
        return json.loads((self.history / "latest" / file).read_text())
