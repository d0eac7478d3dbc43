"""What the conformance suite cannot ask of the Node package: its contracts, and installing."""

import os
import shutil
from pathlib import Path

import pytest

from conformance.registry import built_once
from packages.shops import assert_sell_the_stock, succeed
from support import npm
from support.paths import ROOT, program

pytestmark = [pytest.mark.all, pytest.mark.timeout(400)]


def _copy_with_dependencies(folder):
    for part in "client/node", "proto":
        shutil.rmtree(folder / part, ignore_errors=True)
        shutil.copytree(ROOT / part, folder / part, ignore=lambda *_: ["node_modules"])
    npm.run("ci", "--omit=dev", cwd=folder / "client/node")


@pytest.fixture
def package():
    return built_once("node-source", _copy_with_dependencies) / "client/node"


def test_its_own_tests_pass(world, redis, package):
    env = world.sidecar(redis).client_env
    env["BRIEF_SOCKET"] = world.sidecar(world.redis(), ttl="3s").socket
    env["PATH"] = f"{program('sidelock').parent}:{os.environ['PATH']}"
    command = ["node", "--test", "--test-reporter=tap", *package.glob("test/*.js")]
    assert "# SKIP" not in succeed(world, *command, env=env)


def test_its_messages_are_those_of_the_proto(world, package):
    fresh = world.folder / "fresh"
    succeed(world, "node", package / "generate.js", fresh)
    files = [path.relative_to(fresh) for path in fresh.glob("*/*")]
    assert len(files) == 3
    stale = [file for file in files if (fresh / file).read_text() != (package / file).read_text()]
    assert not stale, "run `npm ci && npm run generate` in client/node"


def test_installed_elsewhere_it_sells_the_stock_exactly(world, redis):
    shop = world.folder / "shop"
    shop.mkdir()
    npm.install_sidelock(shop)
    assert {path.name for path in shop.glob("node_modules/[!.]*")} == {
        "sidelock",
        "protobufjs",
        "long",
    }
    shutil.copy(Path(__file__).with_name("stock.mjs"), shop)
    assert_sell_the_stock(world, redis, [["node", shop / "stock.mjs"]] * 2)

    both = (
        "import('sidelock').then((m) => console.log(m.LostError === require('sidelock').LostError))"
    )
    assert succeed(world, "node", "-e", both, cwd=shop) == "true\n"
