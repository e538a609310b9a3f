"""The process that stays outside the sandbox and cleans up after it: python -m sandbox.keeper NODES

It holds the sandbox's lock, which it inherits. It ends the sandbox on SIGTERM, or when its standard input
closes, as that does however the caller dies. A caller that first writes a line there leaves it running.
"""

import os
import select
import signal
import subprocess
import sys

from sandbox import cgroups
from sandbox.host import NAMESPACES
from sandbox.layout import DOOR, ENVIRONMENT, WORKDIR
from sandbox.processes import DIE_WITH_PARENT, python_module
from sandbox.remains import sweep

_ENDING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def start(nodes):
    WORKDIR.mkdir(mode=0o700)
    os.mkdir(ENVIRONMENT["TMPDIR"])
    return subprocess.Popen(
        [*DIE_WITH_PARENT, *NAMESPACES, *python_module("init", nodes, *cgroups.create())],
        stdin=subprocess.DEVNULL,
        env=os.environ | ENVIRONMENT,
        umask=0o022,
    )


def signal_pipe():
    """A pipe that becomes readable on a signal, so that none can interrupt the clean-up."""
    readable, writable = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(writable)
    for number in _ENDING:
        signal.signal(number, lambda *_: None)
    return readable


def main(nodes):
    signalled = signal_pipe()
    sweep()
    try:
        sandbox = start(nodes)
        DOOR.write_text(str(sandbox.pid))
        endings = [signalled, os.pidfd_open(sandbox.pid)]
        woken, _, _ = select.select([sys.stdin, *endings], [], [])
        if sys.stdin in woken and sys.stdin.readline():
            select.select(endings, [], [])
        sandbox.kill()
        sandbox.wait()
    finally:
        sweep()


if __name__ == "__main__":
    main(sys.argv[1])
