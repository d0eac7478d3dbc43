"""One test's namespace on the node, and its pods."""

import json
import re
import secrets

import yaml

from deploy.control_plane import make_restricted_namespace
from deploy.kubelet.node import eventually
from deploy.manifests import K8S, named, overlay, pod_template, render

COMMAND = "/run/sidelock/sidelock"
PASSWORD = "s3cret"
DEFAULT_TTL = {"SIDELOCK_SETTLE": "0"}
# A lease that no slowness can end, and that only a release can pass on within a test's patience.
LASTING = {"SIDELOCK_TTL": "20m", "SIDELOCK_SETTLE": "0"}


def example(name):
    """Its workload, before the component."""
    return yaml.safe_load((K8S / "examples" / name / f"{name}.yaml").read_text())


def containers(workload):
    spec = pod_template(workload)["spec"]
    return named(spec.get("initContainers", []) + spec["containers"])


class Pod:
    def __init__(self, namespace, description):
        self._namespace, self._node = namespace, namespace.node
        self.name, self.uid = description["metadata"]["name"], description["metadata"]["uid"]

    @property
    def status(self):
        return self._namespace.get(f"pod/{self.name}")["status"]

    @property
    def is_ready(self):
        return any(
            (each["type"], each["status"]) == ("Ready", "True")
            for each in self.status.get("conditions", [])
        )

    def container(self, name):
        """Its status, which is empty at first."""
        status = self.status
        listed = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        return named(listed).get(name, {})

    def wait_for_end(self, container, state="state"):
        """How it ended. For one that is restarted, give the state "lastState"."""
        return eventually(lambda: self.container(container).get(state, {}).get("terminated"))

    def log(self, container):
        """It is empty until the container has started."""
        try:
            return self._namespace.kubectl("logs", self.name, "-c", container)
        except AssertionError:
            return ""

    def exec(self, container, *command):
        return self._namespace.kubectl("exec", self.name, "-c", container, "--", *command)

    def read_cgroup(self, container, file):
        identity = self.container(container)["containerID"].partition("://")[2]
        return self._node.shell(f'cat "$(find /sys/fs/cgroup -name {identity})/{file}"')

    def signal(self, container, name):
        """Signals a container that has one process."""
        self._node.shell(f"kill -{name} {int(self.read_cgroup(container, 'cgroup.procs'))}")

    def metric(self, series):
        page = self._node.shell(f"wget -qO- http://{self.status['podIP']}:9479/metrics")
        return float(re.search(rf"(?m)^sidelock_{re.escape(series)} (.*)", page)[1])

    def delete(self):
        """A finalizer keeps its last status to be read."""
        keep = json.dumps({"metadata": {"finalizers": ["example.com/keep"]}})
        self._namespace.kubectl("patch", "pod", self.name, "-p", keep)
        self._namespace.kubectl("delete", "pod", self.name, "--wait=false")

    @property
    def token(self):
        """Of a singleton that leads, and otherwise None."""
        found = re.search(r"leading with token (\d+)", self.log("daemon"))
        return found and int(found[1])

    def holds(self, token):
        return str(token) in self.exec("daemon", COMMAND, "status")


class Namespace:
    """It enforces "restricted", and has the manual's Secret."""

    def __init__(self, node, folder):
        self.node, self._folder = node, folder
        self.name = f"test-{secrets.token_hex(3)}"
        make_restricted_namespace(node.kubectl, self.name)
        self.set_secret()

    def kubectl(self, *arguments, **options):
        return self.node.kubectl(f"--namespace={self.name}", *arguments, **options)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "-ojson"))

    def apply(self, *resources):
        listed = {"apiVersion": "v1", "kind": "List", "items": resources}
        self.kubectl("apply", "-f-", resource=listed)

    def create(self, kind, name, **fields):
        self.apply({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields})

    def set_secret(self, url="redis://redis:6379", password=PASSWORD):
        self.create("Secret", "sidelock", stringData={"url": url, "password": password})

    def apply_example(self, name):
        self.kubectl("apply", "--kustomize", K8S / "examples" / name)

    def with_sidecar(self, workload, env=LASTING, component="sidecar"):
        """The workload as the component renders it, with further variables for sidelockd."""
        (rendered,) = render(overlay(self._folder, [workload], component))
        variables = [{"name": name, "value": value} for name, value in env.items()]
        containers(rendered)["sidelockd"]["env"] += variables
        return rendered

    def pods(self, selector, count):
        """Waits until there are so many that are not being deleted."""

        def found():
            listed = self.get("pods", "-l", selector)["items"]
            pods = [Pod(self, pod) for pod in listed if "deletionTimestamp" not in pod["metadata"]]
            return len(pods) == count and pods

        return eventually(found, f"{count} pods with {selector}")

    def ready_pods(self, selector, count):
        pods = self.pods(selector, count)
        eventually(lambda: all(pod.is_ready for pod in pods), f"{selector} to be ready")
        return pods

    def leader_and_standby(self):
        """Of the singleton's two pods, once the one leads and the other waits."""
        pods = self.ready_pods("app=singleton", 2)
        (leader,) = eventually(lambda: [pod for pod in pods if pod.token], "a leader")
        (standby,) = (pod for pod in pods if pod is not leader)
        eventually(lambda: "waiting" in standby.log("daemon"), "the standby to wait")
        return leader, standby

    def run_job(self, name):
        """Fires the CronJob, and returns the pod of that Job once it has completed."""
        self.kubectl("create", "job", name, "--from=cronjob/report")
        eventually(lambda: self.get(f"job/{name}")["status"].get("completionTime"))
        succeeded = ["-l", f"job-name={name}", "--field-selector=status.phase=Succeeded"]
        return Pod(self, self.get("pods", *succeeded)["items"][0])

    def close(self):
        """Prints what a failure needs, and frees the node for the next test."""
        print(self.kubectl("get", "events", "--sort-by=.lastTimestamp"))
        for description in self.get("pods")["items"]:
            pod = Pod(self, description)
            print(f"--- {pod.name}: {description['status']}\n{pod.log('sidelockd')[-3000:]}")
        self.node.kubectl("delete", "namespace", self.name, "--wait=false")
