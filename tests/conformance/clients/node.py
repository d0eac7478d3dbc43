"""The Node package, as npm installs it."""

import shutil

from conformance.registry import PUPPETS, built_once
from support import npm

LACKS = set()


def _build(folder):
    npm.install_sidelock(folder)
    shutil.copy(PUPPETS / "node/puppet.js", folder)


def command():
    return ["node", built_once("node", _build) / "puppet.js"]
