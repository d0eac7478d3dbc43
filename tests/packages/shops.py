"""For the tests that install a package outside the checkout, and sell the stock with it."""

import re
import shutil
import subprocess

from support.paths import ROOT

STOCK = 300
START_SECONDS = 60


def succeed(world, *command, **options):
    ran = world.run(*command, timeout=350, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def repository_of(world, package):
    """A git repository with the package as it is in the checkout, committed or not."""
    repository = world.folder / "repository"
    shutil.copytree(ROOT / package, repository / package, ignore=lambda *_: ["node_modules"])
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in ["init", "-b", "main"], ["add", "."], ["commit", "-m", "Add the package"]:
        succeed(world, *git, *words)
    return repository


def assert_sell_the_stock(world, redis, commands):
    """Each command runs beside a sidecar of its own, and prints "sold LEFT TOKEN" for each sale."""
    (world.folder / "stock").write_text(str(STOCK))
    sellers = [
        world.spawn(*each, world.folder, env=world.sidecar(redis).client_env, stdin=subprocess.PIPE)
        for each in commands
    ]
    for seller in sellers:
        seller.wait_for_log("ready", START_SECONDS)
    for seller in sellers:
        seller.popen.stdin.close()

    assert [seller.wait(START_SECONDS) for seller in sellers] == [0] * len(sellers)
    sales = re.findall(r"sold (\d+) (\d+)\n", "".join(seller.log for seller in sellers))
    by_token = sorted((int(token), int(left)) for left, token in sales)
    assert [left for _, left in by_token] == list(range(STOCK, 0, -1))
    assert len(dict(by_token)) == STOCK
