import contextlib
import functools
import importlib
import signal
import sys

import sandbox

ON_LOOPBACK = ("judging", "injection", "flatness", "scale", "jobs")
IN_THE_SANDBOX = ("sidecar", "logs", "starting", "hold", "overhead", "detection", "soak")


def main(names):
    if unknown := set(names) - {*ON_LOOPBACK, *IN_THE_SANDBOX}:
        sys.exit(f"There is no benchmark {', '.join(unknown)}. There are: {', '.join(ON_LOOPBACK + IN_THE_SANDBOX)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as stack:

        @functools.cache
        def cluster():
            running = stack.enter_context(sandbox.Sandbox(progress=lambda _: None))
            running.install_chart()
            return running

        for name in names:
            module = importlib.import_module(f"benchmarks.{name}")
            print(f"\n{name}: {module.__doc__.splitlines()[0]}", flush=True)
            if name in ON_LOOPBACK:
                module.run()
            elif why := sandbox.why_no_kubelets():
                print(f"  skipped: {why}")
            else:
                module.run(cluster())


main(sys.argv[1:] or ON_LOOPBACK + IN_THE_SANDBOX)
