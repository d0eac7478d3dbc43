"""The package under fork, signals, gevent and gunicorn, and installed elsewhere."""

import os
import re
import shutil
import signal
import socket
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.paths import ROOT, program
from support.waiting import wait_until

pytestmark = [pytest.mark.all, pytest.mark.timeout(400)]

HERE, PACKAGE = Path(__file__).parent, ROOT / "client/python"
PROGRAMS = [sys.executable, "-W", "error::RuntimeWarning", HERE / "programs.py"]
STOCK = 60
START_SECONDS = 60


def run(world, *command, **options):
    ran = world.run(*command, timeout=300, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran


@pytest.mark.parametrize("words", ["fork", "fork gevent", "fork_in_asyncio"])
def test_a_child_neither_frees_nor_keeps_its_parents_lock(world, sidecar, env, words):
    parent = world.spawn(*PROGRAMS, *words.split(), env=env)
    child = parent.wait_for_log(r"child (\d+)\n", START_SECONDS)[1]
    labels = {each.names[0]: each.client for each in sidecar.status().leases}
    assert labels == {"parent": f"programs.py[{parent.pid}]", "child": f"programs.py[{child}]"}
    parent.signal(signal.SIGKILL)
    rival = sidecar.session()
    rival.acquire("parent", wait=10)
    rival.busy("child")
    assert "Traceback" not in parent.log


@pytest.mark.parametrize("words", ["greenlets gevent", "exit_in_a_block", "without_boottime"])
def test_a_program_ends_cleanly_and_leaves_nothing(world, redis, env, words):
    assert not run(world, *PROGRAMS, *words.split(), env=env).stderr
    wait_until(lambda: not redis.lock_keys())


@pytest.mark.parametrize("words", ["interrupted", "interrupted gevent"])
def test_ctrl_c_ends_a_wait(world, sidecar, env, words):
    rival = sidecar.session()
    held = rival.acquire("a")
    waiter = world.spawn("env", "--default-signal=INT", *PROGRAMS, *words.split(), env=env)
    wait_until(lambda: sidecar.status().waiting, timeout=START_SECONDS)
    wait_until(lambda: waiter.status_field("State") == "S")
    waiter.signal(signal.SIGINT)
    waiter.wait_for_log("interrupted\n")
    sidecar.wait_for_waiters(0)
    rival.unlock(held)
    rival.acquire("a", wait=10)


def test_a_signal_handler_can_shut_both_clients_down(world, sidecar, env):
    sidecar.session().acquire("a")
    waiter = world.spawn(*PROGRAMS, "shut_down_by_a_signal", env=env)
    wait_until(lambda: sidecar.status().waiting, timeout=START_SECONDS)
    wait_until(lambda: waiter.status_field("State") == "S")
    waiter.signal(signal.SIGTERM)
    assert waiter.wait() == 0, waiter.log


@pytest.fixture
def shop(world):
    folder = world.folder / "shop"
    folder.mkdir()
    shutil.copy(HERE / "shop.py", folder)
    (folder / "stock").write_text(str(STOCK))
    return folder


def assert_sold_exactly(shop):
    tokens = [int(line.split()[0]) for line in (shop / "sales").read_text().splitlines()]
    assert (len(tokens), (shop / "stock").read_text()) == (STOCK, "0")
    assert tokens == sorted(set(tokens))


@pytest.mark.parametrize(
    "options", ["--preload", "--preload --threads 4", "--preload -k gevent", "-k gevent"]
)
def test_gunicorn_sells_the_stock_exactly_after_a_worker_dies(world, sidecar, env, shop, options):
    command = [sys.executable, "-m", "gunicorn", "-w", 2, "-b", "127.0.0.1:0", *options.split()]
    server = world.spawn(*command, "shop", env=env, cwd=shop)
    port = int(server.wait_for_log(r"127.0.0.1:(\d+)", START_SECONDS)[1])

    def holder():
        return [each.client for each in sidecar.status().leases if each.names == ["stock"]]

    with socket.create_connection(("127.0.0.1", port)) as stalled:
        stalled.sendall(b"GET /stall HTTP/1.0\r\n\r\n")
        [label] = wait_until(holder, timeout=START_SECONDS)
        os.kill(int(re.fullmatch(r"gunicorn\[(\d+)\]", label)[1]), signal.SIGKILL)

    def buy(_):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port}/", timeout=START_SECONDS) as answer:
            return int(answer.read())

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(buy, range(STOCK + 1))) == list(range(STOCK + 1))
    assert_sold_exactly(shop)
    assert "Traceback" not in server.log


USERS_TESTS = """
{example}

def test_the_next_test_has_a_new_sidecar(sidelockd):
    with client.lock("stock:42", wait=0):
        assert sidelockd.client.inspect("stock:42").holders
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere_it_sells_the_stock_exactly(world, redis, shop, source):
    """The wheel gets the newest protobuf, and the git URL keeps the system's."""
    copy, venv = world.folder / "sidelock", world.folder / "venv"
    leavings = shutil.ignore_patterns("build", "*.egg-info", "__pycache__")
    shutil.copytree(PACKAGE, copy / "client/python", ignore=leavings)
    system = ["--system-site-packages"] if source == "git" else []
    run(world, sys.executable, "-m", "venv", "--without-pip", *system, venv)
    python, pip = venv / "bin/python", [sys.executable, "-m", "pip", "-q"]
    install = [*pip, "--python", python, "install", "--no-compile"]
    if source == "wheel":
        run(
            world,
            *pip,
            "wheel",
            "--no-deps",
            "--no-build-isolation",
            copy / "client/python",
            cwd=copy,
        )
        run(world, *install, *copy.glob("*.whl"))
        installed = {each.name.split("-")[0] for each in venv.glob("lib/*/*/*.dist-info")}
        assert installed == {"sidelock", "protobuf"}
    else:
        for words in "init", "add .", "-c user.name=a -c user.email=a@example.com commit -m a":
            run(world, "git", *words.split(), cwd=copy)
        url = f"git+{copy.as_uri()}#subdirectory=client/python"
        run(world, *install, "--no-build-isolation", "--no-index", url)
    shutil.rmtree(copy)
    assert (
        len([*venv.glob("lib/*/*/sidelock/py.typed"), *venv.glob("lib/*/*/sidelock/*/*.pyi")]) == 3
    )

    pods = [world.sidecar(redis) for _ in range(2)]
    sellers = [
        world.spawn(python, "-W", "error", "shop.py", env=pod.client_env, cwd=shop) for pod in pods
    ]
    assert [seller.wait(START_SECONDS) for seller in sellers] == [0, 0]
    assert_sold_exactly(shop)
    if source == "git":
        check_the_fixture(world, python, shop)


def check_the_fixture(world, python, folder):
    """With the example of the docs, on a sidecar of its own and on one in a container."""
    page = (ROOT / "docs/laptops.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    (folder / "test_mine.py").write_text(USERS_TESTS.format(example=example))
    on_path = {"PATH": f"{program('sidelockd').parent}:{os.environ['PATH']}"}
    for env in (
        on_path | {"SIDELOCK_REDIS": "redis://127.0.0.1:1"},
        {"SIDELOCK_SOCKET": world.tcp_sidecar().address},
    ):
        ran = run(world, python, "-m", "pytest", "-q", "test_mine.py", env=env, cwd=folder)
        assert "2 passed" in ran.stdout
