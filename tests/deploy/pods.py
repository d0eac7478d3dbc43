"""Runs a rendered pod spec much as a kubelet would, on namespaces and chroot. Needs root.

Each pod has a network of its own, on a bridge that leads nowhere. Each container has its uid, no
capabilities, its own PID and mount namespaces, and a read-only root. There are no cgroups and no
seccomp, and nothing is restarted unless a test does it.
"""

import dataclasses
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

from deploy.manifests import named
from support.waiting import PATIENCE, wait_until

UNPRIVILEGED = ["setpriv", "--no-new-privs", "--bounding-set=-all,+setuid,+setgid,+sys_chroot"]


@dataclasses.dataclass
class Image:
    root: Path
    config: dict


class Network:
    """A network namespace, which lasts as long as the test."""

    def __init__(self, world):
        self._world = world
        holder = world.spawn("unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity")
        holder.wait_for_log("ready")
        self.pid = holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--net"]
        self.ip("link set lo up")

    def run(self, *command, **options):
        result = self._world.run(*self.enter, *command, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def ip(self, *lines):
        self.run("ip", "-batch", "-", input="\n".join(lines) + "\n")


class Node:
    """`secret` is the data of the one Secret. `hosts` stands in for Services."""

    def __init__(self, world, images, secret):
        self.world, self.images, self.secret = world, images, secret
        self.hosts = {}
        self.network = Network(world)
        self.network.ip(
            "link add pods type bridge", "addr add 192.0.2.1/24 dev pods", "link set pods up"
        )

    def attach(self, name):
        """A network for a pod, which others find by this name."""
        network, number = Network(self.world), len(self.hosts) + 2
        self.hosts[name] = f"192.0.2.{number}"
        self.network.ip(
            f"link add pod{number} type veth peer name eth0 netns {network.pid}",
            f"link set pod{number} master pods up",
        )
        network.ip(f"addr add {self.hosts[name]}/24 dev eth0", "link set eth0 up")
        return network


class Pod:
    def __init__(self, node, name, spec):
        self.node, self.name, self.spec = node, name, spec
        self.network = node.attach(name)
        self.folder = node.world.folder / name
        self.folder.mkdir()
        self.volumes = {v["name"]: self._make_volume(v) for v in spec.get("volumes", [])}
        everything = named(spec.get("initContainers", []) + spec["containers"])
        self.containers = {name: Container(self, each) for name, each in everything.items()}

    def __getitem__(self, name):
        return self.containers[name]

    def _make_volume(self, volume):
        folder = self.folder / "volumes" / volume["name"]
        folder.mkdir(parents=True)
        folder.chmod(0o777)
        if "secret" in volume:
            for key, value in self.node.secret.items():
                (folder / key).write_text(value)
        return folder

    def initialise(self):
        for spec in self.spec.get("initContainers", []):
            container = self[spec["name"]].start()
            if spec.get("restartPolicy") == "Always":
                container.wait_until_started()
            else:
                assert container.wait() == 0, container.log
        return self

    def start(self):
        self.initialise()
        for spec in self.spec["containers"]:
            self[spec["name"]].start()
        return self


class Container:
    def __init__(self, pod, spec):
        self._pod, self._spec = pod, spec
        self._image = pod.node.images[spec["image"]]
        self._root = pod.folder / spec["name"]
        security = pod.spec.get("securityContext", {}) | spec["securityContext"]
        assert security["readOnlyRootFilesystem"]
        self._user = f"{security['runAsUser']}:{security.get('runAsGroup', 0)}"
        self._env = dict(pair.split("=", 1) for pair in self._image.config["Env"])
        self._env |= {variable["name"]: self._value(variable) for variable in spec.get("env", [])}
        self._process = None

    def _value(self, variable):
        match variable:
            case {"value": value}:
                return value
            case {"valueFrom": {"secretKeyRef": {"name": "sidelock", "key": key}}}:
                return self._pod.node.secret[key]
            case {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}:
                return self._pod.name
            case {"valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}}:
                return str(
                    int(self._spec["resources"]["limits"]["memory"].removesuffix("Mi")) << 20
                )
        raise NotImplementedError(variable)

    def _mounts(self):
        """Shell commands that prepare the root, on a copy of the image."""
        root = self._root
        if not root.exists():
            subprocess.run(["cp", "-a", self._image.root, root], check=True)
        hosts = "".join(f"{address} {name}\n" for name, address in self._pod.node.hosts.items())
        (root / "etc/hosts").write_text(hosts)
        yield ["mount", "--bind", root, root]
        yield ["mount", "--mkdir", "-t", "proc", "proc", root / "proc"]
        for device in ("dev/null", "dev/urandom"):
            yield ["install", "-D", "/dev/null", root / device]
            yield ["mount", "--bind", f"/{device}", root / device]
        for mount in self._spec.get("volumeMounts", []):
            options = "bind,ro" if mount.get("readOnly") else "bind"
            source = self._pod.volumes[mount["name"]]
            yield ["mount", "--mkdir", "-o", options, source, f"{root}{mount['mountPath']}"]
        yield ["mount", "-o", "remount,bind,ro", root]

    def _inside(self, command):
        env = [f"{name}={value}" for name, value in self._env.items()]
        chroot = ["/usr/sbin/chroot", f"--userspec={self._user}", "--groups=", self._root]
        return [*UNPRIVILEGED, "env", "-i", *env, *chroot, *command]

    def start(self):
        command = self._spec.get("command") or self._image.config["Entrypoint"]
        command = [
            re.sub(r"\$\((\w+)\)", lambda match: self._env.get(match[1], match[0]), word)
            for word in command + self._spec.get("args", [])
        ]
        steps = [*self._mounts(), ["exec", *self._inside(command)]]
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        unshare = ["unshare", "--mount", "--pid", "--fork"]
        self._process = self._pod.node.world.spawn(
            *self._pod.network.enter, *unshare, "sh", "-c", script
        )
        self._pod.node.world.callback(self._kill, self._process)
        wait_until(lambda: not self.running or self._has_entered(), ignoring=(OSError, IndexError))
        return self

    def _has_entered(self):
        return Path(f"/proc/{self.pid}/exe").readlink().is_relative_to(self._root)

    @staticmethod
    def _children(process):
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        return [int(pid) for pid in children.split()]

    def _kill(self, process):
        """Its first process may have left the group that the world kills."""
        for pid in self._children(process) if process.running else []:
            os.kill(pid, signal.SIGKILL)

    @property
    def pid(self):
        """Of its PID 1, as seen from outside."""
        return self._children(self._process)[0]

    @property
    def running(self):
        return self._process.running

    @property
    def log(self):
        return self._process.log

    def wait(self):
        return self._process.wait()

    def signal(self, number):
        os.kill(self.pid, number)

    def exec(self, *command, timeout=PATIENCE):
        enter = ["nsenter", f"--target={self.pid}", "--mount", "--pid", "--net"]
        return self._pod.node.world.run(*enter, *self._inside(command), timeout=timeout)

    def probe(self, kind):
        return self.exec(*self._spec[kind]["exec"]["command"]).returncode == 0

    def wait_until_started(self):
        def started():
            assert self.running, self.log
            return self.probe("startupProbe")

        wait_until(started)
