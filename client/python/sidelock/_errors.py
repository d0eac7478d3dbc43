"""The ways in which a call fails. Times are in seconds."""


class Error(Exception):
    """The base of them all. The message is one line, and safe to print."""

    def __str__(self) -> str:
        text = super().__str__()
        return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


class Busy(Error):
    """The wait ended while the pod `holder` had `name`, for `remaining` unless it is renewed."""

    def __init__(self, message: str, name: str = "", holder: str = "", remaining: float = 0):
        super().__init__(message)
        self.name, self.holder, self.remaining = name, holder, remaining


class Done(Error):
    """The job of a lock with `once` succeeded `age` ago, and may run again after `remaining`."""

    def __init__(
        self, message: str, holder: str = "", client: str = "", age: float = 0, remaining: float = 0
    ):
        super().__init__(message)
        self.holder, self.client, self.age, self.remaining = holder, client, age, remaining


class Lost(Error):
    """The lease has ended, and the work must stop within `stop_within`.

    `reason` is "unconfirmed", "gone", "max_hold" or "revoked".
    """

    def __init__(self, message: str, reason: str = "gone", stop_within: float = 0):
        super().__init__(message)
        self.reason, self.stop_within = reason, stop_within


class Unavailable(Error):
    """The sidecar or Redis gave no answer in time. This says nothing about who holds the lock."""


class Invalid(Error, ValueError):
    """The call can never succeed as it is."""


class Cancelled(Error):
    """The client was shut down, or a revoke ended the wait."""


class NotHeld(Error):
    """The lease was released already, or belongs to the parent of this process."""
