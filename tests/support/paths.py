"""Where the source and the programs under test are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SIDELOCK_BUILD", ROOT / "build/asan")).resolve()


def program(name):
    """The path of a program that the build made."""
    for folder in ("bin", "tests/bin"):
        if (BUILD / folder / name).exists():
            return BUILD / folder / name
    raise FileNotFoundError(f"{name} is not in {BUILD}: build it, or set SIDELOCK_BUILD")
