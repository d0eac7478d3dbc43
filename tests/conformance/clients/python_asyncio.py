"""The Python package's asyncio client."""

import sys

from conformance.registry import PUPPETS
from support.paths import ROOT

LACKS = set()
ENV = {"PYTHONPATH": str(ROOT / "client/python")}


def command():
    return [sys.executable, PUPPETS / "python/tasks.py"]
