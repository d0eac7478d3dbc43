"""Installing the Node package outside the checkout."""

import shutil
import subprocess

from support.paths import ROOT

PACKAGE = ROOT / "client/node"


def run(*words, cwd):
    quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
    command = ["npm", "--prefer-offline", *quiet, *words]
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def install(folder, *sources):
    """Makes `folder` a new project that depends on the sources."""
    shutil.rmtree(folder / "node_modules", ignore_errors=True)
    (folder / "package.json").write_text("{}")
    run("install", "--no-package-lock", *sources, cwd=folder)


def install_sidelock(folder, *others):
    """Packs the package, and installs the archive."""
    archive = run("pack", PACKAGE, cwd=folder).split()[-1]
    install(folder, f"./{archive}", *others)
