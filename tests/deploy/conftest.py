"""What the deployment tests share. Tests that use one of these go in an xdist_group."""

import os
import shutil
import subprocess

import pytest

from deploy.buildah import Buildah
from deploy.images import project_images
from support.world import World

# The node takes the whole machine, so its tests run only when they are named.
collect_ignore = ["kubelet"]


@pytest.fixture(scope="session")
def buildah():
    if os.geteuid() != 0:
        pytest.skip("building and running images needs root")
    with World() as world:
        yield Buildah(world)


@pytest.fixture(scope="session")
def images(request):
    return project_images(lambda: request.getfixturevalue("buildah"))


@pytest.fixture(scope="session")
def promtool(tmp_path_factory):
    """Unpacked and not installed, as Debian 12's package would start a server."""
    if installed := shutil.which("promtool"):
        return installed
    folder = tmp_path_factory.mktemp("promtool")
    download = "apt-get -qq download promtool || apt-get -qq download prometheus"
    subprocess.run(f"({download}) && dpkg-deb -x *.deb .", shell=True, check=True, cwd=folder)
    return folder / "usr/bin/promtool"
