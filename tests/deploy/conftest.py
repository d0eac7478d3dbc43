"""What the deployment tests share. Tests that use one of these go in an xdist_group."""

import os
import shutil
import subprocess

import pytest

from deploy.buildah import Buildah
from deploy.pods import Image
from support.paths import ROOT
from support.world import World


@pytest.fixture(scope="session")
def buildah():
    if os.geteuid() != 0:
        pytest.skip("building and running images needs root")
    with World() as world:
        yield Buildah(world)


@pytest.fixture(scope="session")
def images(buildah, tmp_path_factory):
    """By their names in the manifests. Two come from a registry, and have stand-ins here."""
    redis = tmp_path_factory.mktemp("image") / "redis"
    subprocess.run([ROOT / "k8s/make-root", redis, "/usr/bin/redis-server"], check=True)
    stock = buildah.unpack("stock")
    return {
        "localhost/sidelock:local": buildah.unpack("sidecar"),
        "localhost/sidelock-stock:local": stock,
        "alpine:3": stock,
        "redis:8-alpine": Image(redis, {"Env": ["PATH=/usr/bin"]}),
    }


@pytest.fixture(scope="session")
def promtool(tmp_path_factory):
    """Unpacked and not installed, as Debian 12's package would start a server."""
    if installed := shutil.which("promtool"):
        return installed
    folder = tmp_path_factory.mktemp("promtool")
    download = "apt-get -qq download promtool || apt-get -qq download prometheus"
    subprocess.run(f"({download}) && dpkg-deb -x *.deb .", shell=True, check=True, cwd=folder)
    return folder / "usr/bin/promtool"
