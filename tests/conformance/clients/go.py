"""The Go package, with the race detector, which ends the puppet at the first race."""

import subprocess

from conformance.registry import PUPPETS, built_once

LACKS = set()
ENV = {"GORACE": "halt_on_error=1 atexit_sleep_ms=0"}


def _build(folder):
    build = ["env", "CGO_ENABLED=1", "go", "build", "-race", "-o", folder / "puppet"]
    subprocess.run(build, cwd=PUPPETS / "go", check=True)


def command():
    return [built_once("go", _build) / "puppet"]
