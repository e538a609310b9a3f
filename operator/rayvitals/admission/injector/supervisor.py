"""The sidecar's command: a shell loop that never exits, around a loader that runs only the pinned code.

An exit would make the pod unready. Both scripts are passed in environment variables, whose names contain neither
"ray" nor "python", so that `pkill -f` and `ray stop` in the Ray container find nothing to match. For the same reason
the probe's command line says "vitals-probe", and says it first: Ray's out-of-memory report shows 100 characters.
"""

import posixpath
import re

from rayvitals.admission.injector import CannotInject, SkipReason
from rayvitals.model.base import Json
from rayvitals.model.paths import is_within
from rayvitals.objects import raypod

MOUNT_PATH = "/rayvitals"
ARCHIVE = f"{MOUNT_PATH}/probe.pyz"

# An allocator that the image preloads reserves more than the probe's cap. The second is for /etc/ld.so.preload.
# The third is glibc's, whose heap for each thread adds 1.2 MiB.
PLAIN_HEAP = "LD_PRELOAD= MALLOC_CONF=narenas:1 MALLOC_ARENA_MAX=1"

# `stop` passes SIGTERM on to the current job, and waits at most 0.8 s for it. The runtime ends whatever is left.
# bash would retry a failed fork for 15 s, so it waits without one, on a pipe that closes when the probe ends.
# The EXIT trap restarts the loop if the shell exits, as it does when it cannot fork.
# The pause is a background job because a trap does not interrupt a foreground one. Without -p, a PATH that lacks
# sleep would make the loop spin.
_LOOP = f"""
stop() {{
  trap 'exit 0' EXIT ALRM; trap '' TERM INT QUIT HUP; job=$!;
  kill $job && if [ "$BASH" ]; then
    read -t 0.8 2>&- </proc/$job/fd/9;
  else
    (command -p sleep 0.8; kill -ALRM $$) & wait $job;
  fi;
  exit 0;
}};
trap stop TERM INT QUIT HUP;
trap 'exec "$0" -c "eval \\"\\$SUPERVISOR\\""' EXIT;
while :; do
  if python=$(command -v python3 || command -v python); then
    {PLAIN_HEAP}
    "$python" -I -S -c '"vitals-probe sidecar"; import os; exec(os.environ["PROBE_LOADER"])' 9</dev/null & wait $!;
    command -p sleep 2 & wait $!;
  else
    echo 'The probe cannot run: there is no python3 or python on PATH.';
    command -p sleep 3600 & wait $!;
  fi;
done
"""

# It imports from the file descriptor that it hashed: the kubelet replaces the file, but never writes to it.
# Written so that any Python can parse it.
_LOADER = f"""\
import hashlib, os, sys, time
def why_not():
    global code
    if sys.version_info < (3, 7): return "it needs Python 3.9 or later"
    try: code = open("{ARCHIVE}", "rb")
    except OSError: return "its code is not in the ConfigMap rayvitals-probe"
    if hashlib.sha256(code.read()).hexdigest() != os.environ["PROBE_SHA256"]:
        return "its code in the ConfigMap rayvitals-probe has been altered"
said = None
for why in iter(why_not, None):
    if why != said: os.write(1, ("The probe cannot run: %s.\\n" % why).encode())
    said = why
    time.sleep(2)
sys.path.insert(0, "/proc/self/fd/%d" % code.fileno())
if sys.version_info < (3, 9): from rayvitals_probe.old_python import main
else: from rayvitals_probe.main import main
main()"""


def on_one_line(python: str) -> str:
    """`kubectl describe pod` prints every line of a variable, so each script goes in as one."""
    return f"exec({python.replace('    ', ' ')!r})"


LOOP = " ".join(_LOOP.split())
LOADER = on_one_line(_LOADER)


def command(ray_container: Json) -> list[str]:
    """The Ray container's own shell, which is known to exist. A login shell may be what puts Python on PATH."""
    shell, *arguments = (ray_container.get("command") or [""]) + ray_container.get("args", [])
    if posixpath.basename(shell) not in ("bash", "sh"):
        why = "the Ray container's command does not start with bash or sh, so no shell is known to exist"
        raise CannotInject(SkipReason.SHELL, why)
    if _may_come_from_a_volume(shell, ray_container):
        why = "the Ray container's shell may come from a volume, which is not filled when the sidecar starts"
        raise CannotInject(SkipReason.SHELL, why)
    is_login = any(re.fullmatch(r"--login|-[a-z]*l[a-z]*", argument) for argument in arguments)
    return [shell, "-lc" if is_login else "-c", 'eval "$SUPERVISOR"']


def _may_come_from_a_volume(shell: str, ray_container: Json) -> bool:
    if shell.startswith("/"):
        return any(is_within(shell, mount["mountPath"]) for mount in ray_container.get("volumeMounts", ()))
    return "/" in shell or raypod.named(ray_container.get("env"), "PATH") is not None
