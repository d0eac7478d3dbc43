"""Waiting on conditions. All times are seconds."""

import time

# Far more than anything should take on a loaded machine, and less than the default TTL, so that
# what only a key's expiry would bring about is a failure.
PATIENCE = 15.0


def now():
    """The sidecar's own clock, so that its absolute deadlines compare with this."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def _describe(condition):
    code = getattr(condition, "__code__", None)
    return f"the condition at {code.co_filename}:{code.co_firstlineno}" if code else repr(condition)


def wait_until(condition, what=None, timeout=PATIENCE, ignoring=()):
    """Returns the first true value of condition(). The exceptions in `ignoring` count as false."""
    deadline = now() + timeout
    pause = 0.002
    while True:
        late = now() > deadline
        try:
            last = condition()
            if last:
                return last
        except ignoring as error:
            last = error
        if late:
            raise AssertionError(f"waited {timeout}s for {what or _describe(condition)}: {last!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)


def stays_true(condition, seconds, what=None):
    """Checks condition() again and again for `seconds`."""
    start = now()
    while True:
        elapsed = now() - start
        assert condition(), f"{what or _describe(condition)} ended after {elapsed:.2f}s"
        if elapsed >= seconds:
            return
        time.sleep(0.03)


def still_waiting(*calls, seconds=0.1):
    """None of these calls ends in that time."""
    stays_true(lambda: not any(call.done for call in calls), seconds, "the wait")
