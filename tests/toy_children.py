"""An object to serve in a child process, which notes its events in a file."""

import contextlib
import itertools
import os
import resource
import time
from pathlib import Path

from meta_mb.core.children import tell
from meta_mb.core.secrets import expanded


def note(event):
    with Path("events").open("a") as file:
        print(event, file=file)


class Device:
    pid, variables = staticmethod(os.getpid), staticmethod(lambda: dict(os.environ))

    def __init__(self, delay=0, parking=0):
        self.delay, self.parking = delay, parking
        Path("pid").write_text(str(os.getpid()))
        note("opening")
        time.sleep(delay)
        note("open")

    def echo(self, message):
        return message

    def signal(self, number, messages=0):
        for n in range(messages):
            tell(n)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), number)
        time.sleep(60)

    def log_in(self, kind, token):
        raise kind(f"refused {expanded({'token': token})['token']}")

    def swallow(self):
        with contextlib.suppress(BaseException):
            note("busy")
            time.sleep(60)

    def stream(self, size):
        try:
            note("busy")
            for n in itertools.count():
                tell((n, bytes(size)))
        finally:
            tell(("last", bytes(size)))

    def close(self):
        note("closing")
        time.sleep(self.delay + self.parking)
        note("closed")


def device_in(folder, parking):
    os.chdir(folder)
    return Device(parking=parking)
