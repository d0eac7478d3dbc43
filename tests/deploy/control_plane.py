"""A real kube-apiserver and its etcd, on loopback."""

import contextlib
import json
import secrets
import subprocess

import yaml

from deploy.manifests import K8S
from support.waiting import wait_until

BETA_FLAGS = [
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
]


def output_of(command, text=""):
    """Unlike world.run, this keeps no log, as a test on the node makes hundreds of such calls."""
    result = subprocess.run(
        command, input=text, capture_output=True, text=True, timeout=600, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def injection_flags():
    """What this version of the API server needs for injection."""
    return BETA_FLAGS if int(output_of(["kube-apiserver", "--version"]).split(".")[1]) < 36 else []


def injection_folder():
    return K8S / ("inject-before-1.36" if injection_flags() else "inject")


def start_etcd(world):
    clients, peers = (f"http://127.0.0.1:{world.port()}" for _ in range(2))
    world.spawn(
        "etcd",
        f"--data-dir={world.folder}/etcd",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    )
    return clients


def start_api_server(world, token, flags):
    key, tokens, port = world.folder / "accounts.key", world.folder / "tokens.csv", world.port()
    assert world.run("openssl", "genrsa", "-out", key).returncode == 0
    tokens.write_text(f"{token},admin,admin,system:masters\n")
    world.spawn(
        "kube-apiserver",
        f"--etcd-servers={start_etcd(world)}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--cert-dir={world.folder}",
        f"--token-auth-file={tokens}",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=192.0.2.0/24",
        "--service-account-issuer=https://localhost",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        *flags,
    )
    return port


class Kubectl:
    """Starts an API server, with any further `flags`, and runs kubectl on it. It reads no other
    kubeconfig, so it can reach no other cluster. A warning is a failure.
    """

    def __init__(self, world, *flags):
        self._world = world
        token = secrets.token_hex()
        cluster = {
            "server": f"https://127.0.0.1:{start_api_server(world, token, flags)}",
            "certificate-authority": f"{world.folder}/apiserver.crt",
        }
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.config = world.folder / "kubeconfig"
        self.config.write_text(yaml.safe_dump(config))
        wait_until(lambda: self("get", "--raw=/readyz"), timeout=180, ignoring=AssertionError)

    def __call__(self, *arguments, resource=None):
        places = [f"--kubeconfig={self.config}", f"--cache-dir={self._world.folder}/cache"]
        command = ["kubectl", *places, "--warnings-as-errors", *arguments]
        return output_of(command, json.dumps(resource))


def make_restricted_namespace(kubectl, name):
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    metadata = {"name": name, "labels": labels}
    kubectl(
        "create", "-f-", resource={"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    )
    # Where the controllers run, they may have made it already.
    with contextlib.suppress(AssertionError):
        kubectl("create", "serviceaccount", "default", f"--namespace={name}")
