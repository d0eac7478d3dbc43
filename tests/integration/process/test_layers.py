"""The files of a folder call each other in one direction only, so each can be read in its turn."""

import graphlib
import subprocess

import pytest

from support.paths import BUILD, ROOT


def symbols(source, *options):
    top = next(folder for folder in source.parents if (folder / "CMakeLists.txt").exists())
    objects = f"CMakeFiles/*.dir/{source.relative_to(top)}.o"
    (compiled,) = (BUILD / top.relative_to(ROOT)).glob(objects)
    command = ["nm", "--extern-only", "--portability", *options, compiled]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return {line.split()[0] for line in lines.splitlines()}


SIDECAR = ["redis", "trust", "store", "core", "deadlock", "doctor"]
FOLDERS = {name: [f"sidecar/{name}"] for name in SIDECAR}
FOLDERS["client"] = ["client", "client/session", "client/reports"]


@pytest.mark.parametrize("part", FOLDERS)
def test_no_files_call_each_other_in_a_circle(part):
    sources = [source for folder in FOLDERS[part] for source in (ROOT / folder).glob("*.c")]
    homes = {name: source.name for source in sources for name in symbols(source, "--defined-only")}
    callees = {
        source.name: {homes[name] for name in symbols(source, "--undefined-only") if name in homes}
        for source in sources
    }

    assert any(callees.values())
    graphlib.TopologicalSorter(callees).prepare()  # Its error names the files of a circle.


def test_the_librarys_session_does_no_input_or_output_and_reads_no_clock():
    sources = list((ROOT / "client/session").glob("*.c"))
    called = set().union(*(symbols(source, "--undefined-only") for source in sources))

    assert "ttrpc_write_request" in called
    assert not called & {"clock_gettime", "send", "recv", "read", "write", "poll", "close"}
    assert not any(name.startswith(("pthread_", "socket_", "driver_")) for name in called)
