"""One node serves every test. scripts/test-kubelet installs what it needs."""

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
