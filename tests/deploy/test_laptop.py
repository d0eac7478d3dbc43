"""The image with a Redis of its own, and the compose file. No Docker engine takes part."""

import json
import re
import signal
import sys

import pytest

from deploy.manifests import K8S
from deploy.pods import Node, Pod
from support.paths import BUILD, ROOT
from support.waiting import wait_until

COMPOSE_FILE = K8S / "compose.yaml"
CLIENT = """
import sys
from support.client import Session
print(Session(sys.argv[1]).acquire("stock").token)
"""


def services(world, path):
    done = world.run("docker-compose", "--file", path, "config", "--format", "json")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_the_port_is_published_on_loopback_only(world):
    (port,) = services(world, COMPOSE_FILE)["sidelock"]["ports"]
    assert port["host_ip"] == "127.0.0.1"
    assert f"tcp://127.0.0.1:{port['published']}" in (ROOT / "docs/laptops.md").read_text()


def test_an_application_includes_it_as_the_manual_says(world):
    example = re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/laptops.md").read_text())[1]
    (world.folder / "compose.yaml").write_text(example.replace("path/to/sidelock", str(ROOT)))

    found = services(world, world.folder / "compose.yaml")

    assert found["sidelock"]["build"]["context"] == str(ROOT)
    (port,) = found["sidelock"]["ports"]
    assert found["app"]["environment"] == {"SIDELOCK_SOCKET": f"tcp://sidelock:{port['target']}"}


@pytest.mark.timeout(900)
@pytest.mark.xdist_group("images")
def test_the_image_grants_to_another_container(world, buildah):
    service = services(world, COMPOSE_FILE)["sidelock"]
    image = buildah.unpack(service["build"]["target"])
    assert (image.root / "usr/share/doc/redis-tools/copyright").exists()
    user, group = image.config["User"].split(":")
    spec = {
        "name": "sidelock",
        "image": "dev",
        "securityContext": {"runAsUser": user, "runAsGroup": group, "readOnlyRootFilesystem": True},
        "volumeMounts": [{"name": "run", "mountPath": "/run/sidelock"}],
    }
    node = Node(world, {"dev": image}, {})
    pod = Pod(node, "sidelock", {"containers": [spec], "volumes": [{"name": "run"}]}).start()
    container = pod["sidelock"]
    wait_until(lambda: container.exec(*service["healthcheck"]["test"][1:]).returncode == 0)

    address = f"tcp://{node.hosts['sidelock']}:{service['ports'][0]['target']}"
    env = {"PYTHONPATH": ROOT / "tests", "SIDELOCK_BUILD": BUILD}
    assert int(node.attach("app").run(sys.executable, "-c", CLIENT, address, env=env)) > 0

    assert "stock" in container.exec("sidelock", "top").stdout
    container.signal(signal.SIGTERM)
    assert container.wait() == 0
