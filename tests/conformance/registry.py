"""The clients that have a puppet. README.md says how to add one."""

import fcntl
import importlib
import os
import uuid
from pathlib import Path

from support.paths import BUILD

PUPPETS = Path(__file__).with_name("puppets")
NAMES = sorted(path.stem.replace("_", "-") for path in PUPPETS.with_name("clients").glob("*.py"))
_THIS_RUN = os.environ.get("PYTEST_XDIST_TESTRUNUID") or uuid.uuid4().hex


def registration(name):
    return importlib.import_module(f"conformance.clients.{name.replace('-', '_')}")


def built_once(name, build):
    """Returns a folder for which build(folder) has succeeded in this test run."""
    folder = BUILD / "puppets" / name
    folder.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".run").open("a+") as built_in:
        fcntl.flock(built_in, fcntl.LOCK_EX)
        built_in.seek(0)
        if built_in.read() != _THIS_RUN:
            build(folder)
            built_in.truncate(0)
            built_in.write(_THIS_RUN)
    return folder
