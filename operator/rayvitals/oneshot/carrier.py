"""The actor that runs the probe on a node. It is sent by value, so it may use nothing but the standard library."""

from typing import Any


def carrier_class() -> Any:
    """A class at the top of a module would be pickled as its name, and the nodes have no rayvitals."""

    class Carrier:
        """The probe is a child process: it forks and caps its memory, which a Ray worker would not survive."""

        def __init__(self, code: bytes | str, variables: dict[str, str], is_caller: bool) -> None:
            """`code` is the packed probe, or the folder that holds it."""
            import os
            import subprocess
            import sys

            held = []
            if isinstance(code, bytes):
                if sys.platform != "linux":
                    raise OSError("the probe runs only on Linux")
                held = [os.memfd_create("rayvitals-probe")]  # no file to leave behind
                os.write(held[0], code)
                code = f"/proc/self/fd/{held[0]}"
            start = f"import sys; sys.path.append({code!r}); from rayvitals_probe.visit import run; run({is_caller})"
            self._probe = subprocess.Popen(
                [sys.executable, "-I", "-S", "-B", "-c", start],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, **variables},
                pass_fds=held,
                start_new_session=True,
                text=True,
            )
            for descriptor in held:
                os.close(descriptor)

        def exchange(self, plan: str | None) -> str:
            """The first call has no plan. Returns the probe's report."""
            assert self._probe.stdin and self._probe.stdout and self._probe.stderr  # noqa: PT018
            if plan is not None:
                self._probe.stdin.write(plan + "\n")
                self._probe.stdin.flush()
            if report := self._probe.stdout.readline():
                return report
            last_words = self._probe.stderr.read().strip().rpartition("\n")[2]
            raise OSError(f"the probe ended: {last_words or 'it was killed'}")

        def leave(self) -> None:
            """Returns once the probe has tidied up."""
            self._probe.communicate()

    return Carrier
