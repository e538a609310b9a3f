"""Keep a sandbox running with the chart installed (up), or remove it (down)."""

import argparse
import shlex
import sys

from sandbox import Sandbox, SandboxError
from sandbox.remains import take_down


def up(chart):
    with Sandbox() as sandbox:
        if chart:
            sandbox.install_chart()
        folder = _write_wrappers(sandbox)
        sandbox.keep()
    print(f"""
The sandbox is up. Its network is closed, so use the kubectl and helm that enter it:

    export PATH={shlex.quote(str(folder))}:$PATH
    kubectl get nodes

Tests use it if RAYVITALS_REUSE_SANDBOX=1 is set. `make sandbox-down` removes it.""")


def _write_wrappers(sandbox):
    folder = sandbox.workdir / "bin"
    folder.mkdir(exist_ok=True)
    variables = [f"{name}={value}" for name, value in sandbox.environment().items()]
    enter = shlex.join([*sandbox.enter_network, "env", "NO_PROXY=*", *variables])
    for name, program in {"kubectl": "kubectl", "helm": "helm", "in-sandbox": ""}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {enter} {program} "$@"\n')
        (folder / name).chmod(0o755)
    return folder


def main():
    parser = argparse.ArgumentParser(prog="python -m sandbox", description=__doc__)
    parser.add_argument("action", choices=["up", "down"])
    parser.add_argument("--no-chart", action="store_true", help="with up: do not install the chart")
    args = parser.parse_args()
    try:
        if args.action == "up":
            up(chart=not args.no_chart)
        else:
            take_down()
    except (SandboxError, TimeoutError) as error:
        sys.exit(f"sandbox: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


main()
