"""What the conformance suite cannot ask of the Go package: its contracts, and installing."""

import shutil
from pathlib import Path

import pytest

from packages.shops import assert_sell_the_stock, repository_of, succeed
from support.paths import ROOT

pytestmark = [pytest.mark.all, pytest.mark.timeout(400), pytest.mark.xdist_group("go")]

PACKAGE = ROOT / "client/go"
MODULE = "sidelock.invalid/sidelock.git/client/go"


def test_its_own_tests_pass_with_the_race_detector(world, sidecar):
    env = sidecar.client_env | {"CGO_ENABLED": "1"}
    command = ["go", "test", "-race", "-vet=off", "-count=1", "-timeout=200s", "-v", "."]
    assert "SKIP" not in succeed(world, *command, cwd=PACKAGE, env=env)


def test_its_messages_are_those_of_the_proto(world):
    succeed(world, PACKAGE / "generate", world.folder)
    fresh, committed = (each / "sidelockv1/locks.pb.go" for each in (world.folder, PACKAGE))
    is_in_step = fresh.read_text() == committed.read_text()
    assert is_in_step, "run client/go/generate"


def build_shop(world, name, install, env):
    shop = world.folder / name
    shop.mkdir()
    source = Path(__file__).with_name("stock.go").read_text()
    (shop / "main.go").write_text(source.removeprefix("//go:build ignore\n"))
    shutil.copy(PACKAGE / "go.sum", shop)
    for words in ["mod", "init", "shop"], install, ["build", "-mod=mod"]:
        succeed(world, "go", *words, cwd=shop, env=env)
    modules = succeed(world, "go", "version", "-m", shop / "shop").splitlines()
    dependencies = [line.split()[1] for line in modules if line.startswith("\tdep")]
    assert dependencies == ["google.golang.org/protobuf", MODULE]
    return [shop / "shop"]


def test_installed_from_a_folder_and_from_git_it_sells_the_stock_exactly(world, redis):
    repository = repository_of(world, "client/go")
    succeed(world, "go", "mod", "download", cwd=PACKAGE)
    cache = Path(succeed(world, "go", "env", "GOMODCACHE").strip())
    env = {
        "GOPRIVATE": "sidelock.invalid",
        # The user's cache is only read, as it would keep a module from each run.
        "GOMODCACHE": world.folder / "modules",
        "GOPROXY": (cache / "cache/download").as_uri(),
        "GOSUMDB": "off",
        "GOFLAGS": "-modcacherw -buildvcs=false",
        "GIT_ALLOW_PROTOCOL": "https:file",
        "GIT_CONFIG_COUNT": 1,
        "GIT_CONFIG_KEY_0": f"url.{repository.as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://sidelock.invalid/sidelock",
    }
    replace = ["mod", "edit", f"-replace={MODULE}={repository}/client/go"]
    shops = [
        build_shop(world, "from-folder", replace, env),
        build_shop(world, "from-git", ["get", f"{MODULE}@main"], env),
    ]
    assert_sell_the_stock(world, redis, shops)
