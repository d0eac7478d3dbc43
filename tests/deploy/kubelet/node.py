"""A Kubernetes node in QEMU, which needs no KVM. Its control plane runs outside, on loopback.

The guest reaches nothing but the API server. Its kubelet and its sshd are forwarded from loopback.
"""

import base64
import json
import time

import yaml

from deploy.control_plane import Kubectl, injection_flags, output_of
from deploy.kubelet.disk import make_disk, run
from support.waiting import wait_until

# The file guest/init has this network too.
NETWORK, API_ADDRESS = "203.0.113.0/24", "203.0.113.100"
# An emulated machine is slow, and slower still on a loaded one.
PATIENCE = 600


def eventually(condition, what=None, ignoring=()):
    """As wait_until, but seldom enough to leave the processors to the guest."""

    def unhurried():
        time.sleep(0.5)
        return condition()

    return wait_until(
        unhurried, what or f"the condition in {condition.__qualname__}", PATIENCE, ignoring
    )


def start_control_plane(world):
    key, certificate = world.folder / "client.key", world.folder / "client.crt"
    run(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes"),
        *("-subj", "/O=system:masters/CN=api", "-keyout", key, "-out", certificate),
    )
    kubectl = Kubectl(
        world,
        *injection_flags(),
        f"--kubelet-client-certificate={certificate}",
        f"--kubelet-client-key={key}",
        # The node is called localhost, so logs and exec take the forwarded port.
        "--kubelet-preferred-address-types=Hostname",
    )
    shared = [f"--kubeconfig={kubectl.config}", "--secure-port=0", "--leader-elect=false"]
    world.spawn("kube-scheduler", *shared)
    world.spawn(
        "kube-controller-manager",
        *shared,
        f"--root-ca-file={world.folder}/apiserver.crt",
        f"--flex-volume-plugin-dir={world.folder}/plugins",
        "--node-monitor-grace-period=1h",
    )
    return kubectl


def boot(world, kernel, disk, forwards, api_port):
    network = [
        f"user,id=net,restrict=on,ipv6=off,net={NETWORK}",
        *(f"hostfwd=tcp:127.0.0.1:{outer}-:{inner}" for outer, inner in forwards.items()),
        f"guestfwd=tcp:{API_ADDRESS}:443-cmd:nc -N 127.0.0.1 {api_port}",
    ]
    options = "root=/dev/nvme0n1 rootwait rw init=/init console=ttyS0 quiet mitigations=off"
    return world.spawn(
        # With a second processor, QEMU before 8.1 can run a stale copy of code that the kernel has
        # just patched. The guest then panics with "Oops: int3".
        *("qemu-system-x86_64", "-accel", "tcg", "-smp", "1", "-m", "3G"),
        *("-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+rdrand"),
        *("-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"),
        # The kernel's test of its timer fails on a loaded machine.
        *("-kernel", kernel, "-append", f"{options} no_timer_check"),
        *("-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe"),
        *("-device", "nvme,drive=disk,serial=1"),
        *("-netdev", ",".join(network), "-device", "virtio-net-pci,netdev=net,romfile="),
    )


class Node:
    """It is ready once it has been made. `images` are by their names in the manifests."""

    def __init__(self, world, images):
        self.kubectl = start_control_plane(world)
        folder, ssh_port, kubelet_port = world.folder, world.port(), world.port()
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "ssh")
        self.ssh = [
            *("ssh", "-q", "-F", "none", "-i", folder / "ssh", "-p", str(ssh_port)),
            *("-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes"),
            *("-o", "StrictHostKeyChecking=accept-new", "-o", f"UserKnownHostsFile={folder}/hosts"),
            "root@127.0.0.1",
        ]

        config = yaml.safe_load(self.kubectl.config.read_text())
        api_port = config["clusters"][0]["cluster"]["server"].rpartition(":")[2]
        authority = base64.b64encode((folder / "apiserver.crt").read_bytes()).decode()
        config["clusters"][0]["cluster"] = {
            "server": f"https://{API_ADDRESS}",
            "tls-server-name": "kubernetes",
            "certificate-authority-data": authority,
        }
        files = {
            "etc/kubernetes/kubeconfig": json.dumps(config),
            "etc/kubernetes/client.crt": (folder / "client.crt").read_text(),
            "etc/kubernetes/port": str(kubelet_port),
            "root/.ssh/authorized_keys": (folder / "ssh.pub").read_text(),
        }
        forwards = {ssh_port: 22, kubelet_port: kubelet_port}
        self.machine = boot(world, *make_disk(folder, images, files), forwards, api_port)
        eventually(self._is_ready, "the node to be ready")

    def _is_ready(self):
        assert self.machine.running, self.machine.log
        nodes = json.loads(self.kubectl("get", "--raw=/api/v1/nodes"))["items"]
        return nodes and not nodes[0]["spec"].get("taints")

    def shell(self, script):
        """Runs it as the guest's root, and returns what it printed."""
        return output_of([*self.ssh, f"PATH=$PATH:/applets; {script}"])
