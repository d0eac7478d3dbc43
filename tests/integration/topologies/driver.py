"""The sidecar's Redis layer without the locks, through tests/unit/redis/redis_driver.c."""

import subprocess

from support.paths import program
from support.waiting import wait_until


class Driver:
    """It must end cleanly with the test, which shows that nothing leaked."""

    def __init__(self, world, *urls, timeout=2.0, env=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = (program("redis_driver"), int(timeout * 1000), *urls)
        self.process = world.spawn(*command, env=env, **pipes)
        world.callback(self._stop)

    def _stop(self):
        self.process.popen.communicate(timeout=30)
        assert self.process.popen.returncode == 0, self.process.log

    def tell(self, line):
        print(line, file=self.process.popen.stdin, flush=True)

    def answer(self):
        line = self.process.popen.stdout.readline()
        assert line, self.process.log
        return line.strip()

    def ask(self, line):
        self.tell(line)
        return self.answer()

    def wait_for(self, line, beginning, timeout=30):
        """Repeats a question until the answer begins so, and returns it."""

        def check():
            answer = self.ask(line)
            assert answer.startswith(beginning), answer
            return answer

        return wait_until(check, repr(beginning), timeout, ignoring=AssertionError)

    def wait_for_primary(self, server, key="k"):
        self.wait_for(f"route {key}", f"ready {server.host}:{server.public_port}")
        return self

    def wait_to_hear(self, in_force, messages):
        wait_until(lambda: self.ask("heard") == f"{in_force} {messages}", timeout=60)
