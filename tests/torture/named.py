"""A primary and its replica behind a plain name, as with DNS or a Kubernetes Service."""

from support.topologies import HOST, Topology, ask, wait_for_replicas


class Named(Topology):
    """Nothing fails over by itself. `stranger` is a server that has nothing to do with the two.

    With a `provider`, each server answers through a mimic as that provider's do.
    """

    def __init__(self, world, provider=None, **settings):
        super().__init__(world, **settings)
        self.primary, self.replica, self.stranger = (self._server().start() for _ in range(3))
        self._ports = {
            server: (world.mimic(server, provider) if provider else server).port
            for server in self.servers
        }
        self._name = self.network.door(self.primary, self._ports[self.primary])
        self.make_whole()

    @property
    def primaries(self):
        return [self.primary]

    def primary_of(self, key):
        return self.primary

    @property
    def url(self):
        return f"redis://{HOST}:{self._name.port}"

    def point_at(self, server):
        """Open connections stay where they are. The old primary takes the server's place."""
        if server is self.replica:
            self.replica = self.primary
        elif server is self.stranger:
            self.stranger = self.primary
        self.primary = server
        self._name.leads_to = (server, self._ports[server])

    def make_whole(self):
        ask(self.replica, "REPLICAOF", HOST, self.primary.public_port)
        wait_for_replicas(self.primary, 1)
