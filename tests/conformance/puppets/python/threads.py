"""The puppet of sidelock.Client. Each call that may wait has a thread of its own."""

import threading

import protocol

import sidelock


class Puppet:
    client = None

    def open(self, order):
        self.leases, self.watches = {}, {}
        self.client = sidelock.Client(order.get("address"))

    def lock(self, order):
        leases = self.leases
        leases[order["id"]] = lease = protocol.describe_lock(self.client, order).acquire()
        return {"token": lease.token}

    def unlock(self, order):
        lease = self.leases[order["lease"]]
        protocol.prepare_unlock(lease, order)
        lease.release()

    def downgrade(self, order):
        self.leases[order["lease"]].downgrade()

    def state(self, order):
        return protocol.state_of(self.leases[order["lease"]])

    def cancel(self, order):
        self.watches[order["target"]].close()

    def status(self, order):
        return protocol.status_of(self.client.status())

    def inspect(self, order):
        return protocol.holders_of(self.client.inspect(order["name"]))

    def watch(self, order):
        for state in self.watches[order["id"]]:
            protocol.write_watched(order, state)
        raise sidelock.Cancelled("the watch has ended")

    def shutdown(self, order):
        self.client.shutdown()

    def close(self, order):
        if self.client:
            self.client.close()

    def answer(self, order):
        try:
            fields = {"result": "ok"} | (getattr(self, order["call"])(order) or {})
        except Exception as error:
            fields = protocol.failure(error)
        protocol.write(id=order["id"], **fields)


def main():
    puppet = Puppet()
    for order in protocol.orders():
        if order["call"] == "watch":
            puppet.watches[order["id"]] = puppet.client.watch(order["name"])
        if order["call"] in ("open", "state", "cancel", "shutdown"):
            puppet.answer(order)
        else:
            threading.Thread(target=puppet.answer, args=(order,), daemon=True).start()
    puppet.close(None)


main()
