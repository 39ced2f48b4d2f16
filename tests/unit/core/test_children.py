"""How a child process ends."""

import os
import signal
import time
import traceback
from pathlib import Path

import pytest

from meta_mb.core import MetaMBError, RunError, UserError
from meta_mb.core.children import Child
from toy_children import Device

BIG = 1_000_000  # bytes: more than a socket holds


def wait_for(event):
    deadline = time.monotonic() + 60
    while event not in events():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def events():
    return Path("events").read_text().split() if Path("events").exists() else []


@pytest.fixture
def device():
    child = Child("the device", Device, patience=60)
    yield child
    child.close()


@pytest.mark.parametrize("number", [signal.SIGABRT, signal.SIGKILL, signal.SIGTERM])
def test_a_signal_is_reported_by_its_name(number, device):
    with pytest.raises(RunError, match=f"the device died: it was killed by {number.name}$"):
        device.call("signal", number)


def test_a_suspended_child_gets_to_close(device):
    os.kill(device.call("pid"), signal.SIGSTOP)
    device.close()
    assert events() == ["opening", "open", "closing", "closed"]


def test_signals_during_the_build_and_during_close_interrupt_neither():
    child = Child("the device", Device, 0.5, patience=60)
    child.submit("pid")
    wait_for("opening")
    child.stop()
    wait_for("closing")
    os.kill(int(Path("pid").read_text()), signal.SIGTERM)
    child.close()
    assert events() == ["opening", "open", "closing", "closed"]


def test_an_object_that_swallows_the_exit_is_still_closed(device):
    device.submit("swallow")
    wait_for("busy")
    device.close()
    assert events()[-1] == "closed"


def test_messages_arrive_whole_and_in_order_while_the_child_ends(device):
    heard = []

    def hear(news):
        heard.append(news)
        if len(heard) == 3:
            time.sleep(0.2)  # so that the child is in the middle of a message
            device.stop()

    device.hear = hear
    with pytest.raises(RunError, match="SIGTERM"):
        device.call("stream", BIG)
    assert heard == [*((n, bytes(BIG)) for n in range(len(heard) - 1)), ("last", bytes(BIG))]
    assert events()[-1] == "closed"


def test_a_parent_that_does_not_read_does_not_hold_up_the_closing(device):
    device.submit("stream", BIG)
    wait_for("busy")
    began = time.monotonic()
    device.close()
    assert time.monotonic() - began < 10
    assert events()[-1] == "closed"
    with pytest.raises(RunError, match="SIGTERM"):
        device.result()


@pytest.mark.parametrize("kind", [KeyError, RunError, UserError])
def test_an_error_comes_back_without_the_secrets_that_the_child_has_seen(kind, device):
    with pytest.raises(MetaMBError, match="refused <withheld>") as caught:
        device.call("log_in", kind, "open-" + "sesame")
    assert "open-sesame" not in "".join(traceback.format_exception(caught.value))


def test_a_child_that_closes_too_slowly_is_killed():
    child = Child("the device", Device, 0, 60, patience=0.2)
    child.call("pid")
    with pytest.warns(UserWarning, match=r"had not closed after 0\.2 s"):
        child.close()
    assert "closed" not in events()
