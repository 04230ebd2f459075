"""Runs a camera's driver for as long as its device is plugged in: `hotplug DEVICE COMMAND...`.

v4l2_camera outlives its device and never opens it again, so no launch would restart it. This ends
the driver when the device goes, and at the restart waits for it and follows its link anew.
"""

import os
import signal
import sys
import time

DEVICE_PARAMETER = "video_device:="
POLL_SECONDS = 0.25
GRACE_POLLS = 8
"""How long the driver has to end by itself."""


def _identity(device: str) -> tuple[int, int] | None:
    try:
        status = os.stat(device)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _watch(device: str, identity: tuple[int, int], driver: int) -> None:
    polls_gone = 0
    while os.getppid() == driver:
        if polls_gone or _identity(device) != identity:
            if polls_gone in (0, GRACE_POLLS):
                os.kill(driver, signal.SIGKILL if polls_gone else signal.SIGINT)
            polls_gone += 1
        time.sleep(POLL_SECONDS)


def main(device: str, *command: str) -> None:
    """Become the driver, so that the launch's signals reach it, with a watcher as its child."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if _identity(device) is None:
        print(f"{device} is unplugged; waiting for it", file=sys.stderr, flush=True)
    while (identity := _identity(device)) is None:
        time.sleep(POLL_SECONDS)
    driver = os.getpid()
    if not os.fork():
        os.closerange(0, 3)  # The launch waits for the driver's pipes to close.
        _watch(device, identity, driver)
        os._exit(0)
    present = DEVICE_PARAMETER + os.path.realpath(device)
    os.execv(command[0], [present if w.startswith(DEVICE_PARAMETER) else w for w in command])


if __name__ == "__main__":
    main(*sys.argv[1:])
