"""The image with a Redis of its own, and the compose file. No Docker engine takes part."""

import json
import re
import shutil
import signal
import sys

import pytest

from deploy.manifests import K8S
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
def test_the_image_grants_on_every_address(world, buildah):
    service = services(world, COMPOSE_FILE)["sidelock"]
    image = buildah.unpack(service["build"]["target"])
    assert (image.root / "usr/share/doc/redis-tools/copyright").exists()
    (image.root / "dev").mkdir(exist_ok=True)
    script = 'ip link set lo up && mount --rbind /dev "$0/dev" && exec "$@"'
    inside = ["env", "-i", *image.config["Env"], shutil.which("chroot")]
    inside += [f"--userspec={image.config['User']}", image.root]
    container = world.spawn(
        *("unshare", "--net", "--mount", "sh", "-c", script, image.root),
        *inside,
        *image.config["Entrypoint"],
    )
    wait_until(lambda: world.run(*inside, *service["healthcheck"]["test"][1:]).returncode == 0)

    # A port that is bound to 127.0.0.1 would not answer there.
    address = f"tcp://127.0.0.2:{service['ports'][0]['target']}"
    client = ["nsenter", f"--target={container.pid}", "--net", sys.executable, "-c", CLIENT]
    env = {"PYTHONPATH": ROOT / "tests", "SIDELOCK_BUILD": BUILD}
    assert int(world.run(*client, address, env=env).stdout) > 0

    assert "stock" in world.run(*inside, "sidelock", "top").stdout
    container.signal(signal.SIGTERM)
    assert container.wait() == 0
