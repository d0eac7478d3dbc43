"""Private certificate authorities, and servers that use them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass
class Identity:
    certificate: Path
    key: Path


class Authority:
    def __init__(self, world, name="ca"):
        self._world = world
        self._name = name
        self.root = self._make(name, "-addext", "basicConstraints=critical,CA:TRUE")

    def _make(self, name, *options):
        made = Identity(self._world.folder / f"{name}.crt", self._world.folder / f"{name}.key")
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
        files = ("-keyout", made.key, "-out", made.certificate)
        request = ("openssl", "req", "-x509", "-config", "/dev/null", "-subj", f"/CN={name}")
        result = self._world.run(*request, *key, *files, *options)
        assert result.returncode == 0, result.stderr
        return made

    def issue(self, name, hosts="IP:127.0.0.1"):
        signer = ("-CA", self.root.certificate, "-CAkey", self.root.key)
        return self._make(f"{self._name}-{name}", *signer, "-addext", f"subjectAltName={hosts}")

    def config(self, identity, clients="no"):
        """What a server needs besides its tls-port."""
        return (
            f"tls-cert-file {identity.certificate}\ntls-key-file {identity.key}\n"
            f"tls-ca-cert-file {self.root.certificate}\ntls-auth-clients {clients}\n"
        )

    def server(self, hosts="IP:127.0.0.1", clients="no", config=""):
        """It serves TLS at `tls_port`, and the test in the clear."""
        port = self._world.port()
        settings = self.config(self.issue(f"server-{port}", hosts), clients)
        server = self._world.redis(config=f"tls-port {port}\n{settings}{config}")
        server.tls_port = port
        return server
