"""The files of a folder call each other in one direction only, so each can be read in its turn."""

import graphlib
import subprocess

import pytest

from support.paths import BUILD, ROOT


def symbols(source, *options):
    folder = BUILD / source.parent.relative_to(ROOT)
    (compiled,) = folder.glob(f"CMakeFiles/*.dir/{source.name}.o")
    command = ["nm", "--extern-only", "--portability", *options, compiled]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return {line.split()[0] for line in lines.splitlines()}


@pytest.mark.parametrize("folder", ["redis", "trust", "store", "core", "doctor"])
def test_no_files_call_each_other_in_a_circle(folder):
    sources = sorted((ROOT / "sidecar" / folder).glob("*.c"))
    homes = {name: source.name for source in sources for name in symbols(source, "--defined-only")}
    callees = {
        source.name: {homes[name] for name in symbols(source, "--undefined-only") if name in homes}
        for source in sources
    }

    assert any(callees.values())
    graphlib.TopologicalSorter(callees).prepare()  # Its error names the files of a circle.
