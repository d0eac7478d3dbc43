"""The puppet of sidelock.AsyncClient. Each call is a task."""

import asyncio

import protocol

import sidelock


class Puppet:
    client = None

    def __init__(self):
        self.tasks = {}

    async def open(self, order):
        self.leases = {}
        self.client = sidelock.AsyncClient(order.get("address"))

    async def lock(self, order):
        leases = self.leases
        leases[order["id"]] = lease = await protocol.describe_lock(self.client, order).acquire()
        return {"token": lease.token}

    async def unlock(self, order):
        lease = self.leases[order["lease"]]
        protocol.prepare_unlock(lease, order)
        await lease.release()

    async def downgrade(self, order):
        await self.leases[order["lease"]].downgrade()

    async def state(self, order):
        return protocol.state_of(self.leases[order["lease"]])

    async def cancel(self, order):
        if task := self.tasks.get(order["target"]):
            task.cancel()

    async def status(self, order):
        return protocol.status_of(await self.client.status())

    async def inspect(self, order):
        return protocol.holders_of(await self.client.inspect(order["name"]))

    async def watch(self, order):
        async with self.client.watch(order["name"]) as states:
            async for state in states:
                protocol.write_watched(order, state)
        raise sidelock.Cancelled("the watch has ended")

    async def shutdown(self, order):
        self.client.shutdown()

    async def close(self, order):
        if self.client:
            await self.client.close()

    async def answer(self, order):
        try:
            fields = {"result": "ok"} | (await getattr(self, order["call"])(order) or {})
        except asyncio.CancelledError:
            fields = {"result": "cancelled", "error": "the task was cancelled"}
        except Exception as error:
            fields = protocol.failure(error)
        del self.tasks[order["id"]]
        protocol.write(id=order["id"], **fields)


async def main():
    puppet, orders = Puppet(), protocol.orders()
    while order := await asyncio.to_thread(next, orders, None):
        puppet.tasks[order["id"]] = asyncio.create_task(puppet.answer(order))
    await puppet.close(None)


asyncio.run(main())
