"""The Python package's blocking client."""

import sys

from conformance.registry import PUPPETS
from support.paths import ROOT

LACKS = {"cancel"}
ENV = {"PYTHONPATH": str(ROOT / "client/python")}


def command():
    return [sys.executable, PUPPETS / "python/threads.py"]
