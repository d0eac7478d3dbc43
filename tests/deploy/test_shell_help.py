"""The man pages, read with man, and the completion, typed into a real bash."""

import os
import pty
import re
import select

import pytest

from support.paths import BUILD, ROOT, program
from support.waiting import PATIENCE


@pytest.mark.parametrize(("name", "section"), [("sidelock", 1), ("sidelockd", 8)])
def test_a_man_page_has_every_word_of_the_help(world, name, section):
    page = BUILD / f"{name}.{section}.gz"
    shown = world.run("man", "--warnings", "--local-file", page, env={"LC_ALL": "C"})
    assert (shown.returncode, shown.stderr) == (0, "")
    overview = world.run(program(name), "--help").stdout
    commands = re.findall(r"(?m)^  ([a-z]+)  ", overview)
    assert ("run" in commands) == (name == "sidelock")
    details = [world.run(program(name), command, "--help").stdout for command in commands]
    words = set(" ".join([overview, *details]).split())
    assert words - set(shown.stdout.split()) <= {"Usage:", "or:", "Options:"}


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("sidelock rev", "sidelock revoke "),
        ("sidelock --socket /s do", "sidelock --socket /s doctor "),
        ("sidelock run --non", "sidelock run --nonblock "),
        ("sidelock run status --min", "sidelock run status --min-hold "),
        ("sidelock status --w", "sidelock status --watch "),
        ("sidelock run name -- sha256s", "sidelock run name -- sha256sum "),
        ("sidelock run name -- ls --min", "sidelock run name -- ls --min"),
        ("sidelockd --redl", "sidelockd --redlock "),
        ("sidelockd --log-level w", "sidelockd --log-level warning "),
        ("sidelockd --log-format=j", "sidelockd --log-format=json "),
        ("sidelockd --redis-ca CMakeL", "sidelockd --redis-ca CMakeLists.txt "),
    ],
)
def test_tab_completes(world, typed, completed):
    ours, theirs = pty.openpty()
    world.callback(os.close, ours)
    world.callback(os.close, theirs)
    env = {"PATH": f"{BUILD}/bin:/usr/bin:/bin", "TERM": "dumb", "INPUTRC": "/dev/null"}
    bash = ["bash", "--rcfile", "packaging/completion.bash", "-i"]
    world.spawn(*bash, env=env | {"HISTFILE": ""}, cwd=ROOT, stdin=theirs, stdout=theirs)
    # After the tab, the line is wrapped in a command that prints it.
    os.write(ours, f"{typed}\t>'\x01echo '<\n".encode())
    shown = b""
    while not (line := re.search(rb"<(sidelock.*)>\r\n", shown)):
        assert select.select([ours], [], [], PATIENCE)[0], shown
        shown += os.read(ours, 4096)
    assert line[1].decode() == completed
