"""One node serves every test. `scripts/test --kubelet` installs what it needs.

The node runs containerd, kube-proxy and CoreDNS, and reaches nothing but the test's API server, on
loopback. Its packages are kept in ~/.cache/sidelock, and the project's images in build/images.

Namespaces enforce "restricted", and a failure shows their events and the sidecars' logs. Emulation
is slow, so assert on tokens and order, and wait with `eventually`.
"""

import contextlib

import pytest

from deploy.kubelet.namespace import Namespace
from deploy.kubelet.node import Node
from support.world import World


@pytest.fixture(scope="session")
def node(images):
    with World() as world:
        yield Node(world, images)


@pytest.fixture
def namespace(node, tmp_path):
    with contextlib.closing(Namespace(node, tmp_path)) as made:
        yield made


@pytest.fixture
def shop(namespace):
    """A namespace in which the examples' Redis is starting."""
    namespace.apply_example("redis")
    return namespace
