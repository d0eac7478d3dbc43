"""Locks that a whole fleet shares, taken through the sidelockd beside this process.

with sidelock.Client().lock("stock:42", wait=2) as lease:
    sell_one(lease.token)
"""

from sidelock._asyncio import AsyncClient, AsyncLease, AsyncLock, AsyncWatch
from sidelock._errors import Busy, Cancelled, Done, Error, Invalid, Lost, NotHeld, Unavailable
from sidelock._threads import Client, Lease, Lock, Watch

__all__ = [
    "AsyncClient",
    "AsyncLease",
    "AsyncLock",
    "AsyncWatch",
    "Busy",
    "Cancelled",
    "Client",
    "Done",
    "Error",
    "Invalid",
    "Lease",
    "Lock",
    "Lost",
    "NotHeld",
    "Unavailable",
    "Watch",
]
