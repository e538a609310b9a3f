"""What runs beside the API server in the full sandbox."""

import os

from sandbox.conda import tool
from sandbox.credentials import CONTEXT, kubeconfig_path
from sandbox.layout import CONTROL_IP, PRIVATE, WORKDIR
from sandbox.processes import python_module

_KUBECONFIG = kubeconfig_path(WORKDIR, "kubernetes")
_COREFILE = f"""
cluster.local in-addr.arpa {{
    bind {CONTROL_IP}
    kubernetes {{
        kubeconfig "{_KUBECONFIG}" {CONTEXT}
        pods insecure
    }}
}}
# There is no upstream server, so say what one would of a name that does not exist.
. {{
    bind {CONTROL_IP}
    template ANY ANY {{
        rcode NXDOMAIN
    }}
}}
"""


def start_controllers(daemons):
    alone = (f"--kubeconfig={_KUBECONFIG}", "--leader-elect=false", "--secure-port=0")
    daemons.start(
        "kube-controller-manager",
        tool("kube-controller-manager"),
        *alone,
        f"--root-ca-file={WORKDIR}/ca.crt",
        f"--service-account-private-key-file={WORKDIR}/signing.key",
        f"--flex-volume-plugin-dir={PRIVATE}/flex",
        # Both only shorten the start.
        "--kube-api-qps=200",
        "--node-monitor-period=1s",
    )
    daemons.start("kube-scheduler", tool("kube-scheduler"), *alone)
    (WORKDIR / "Corefile").write_text(_COREFILE)
    daemons.start("coredns", tool("coredns"), "-conf", WORKDIR / "Corefile")


def start_kuberay(daemons, progress):
    kubeconfig = kubeconfig_path(WORKDIR, "kuberay")
    if operator := os.environ.get("KUBERAY_OPERATOR"):
        progress(f"Starting the KubeRay operator {operator}")
        # It is in no pod, so it can reach a dashboard by name only through the API server.
        flags = (f"--kubeconfig={kubeconfig}", "--enable-leader-election=false", "--use-kubernetes-proxy")
        daemons.start("kuberay", operator, *flags)
    else:
        progress("Starting a stand-in for KubeRay (KUBERAY_OPERATOR swaps in the real one)")
        daemons.start("kuberay", *python_module("kuberay.stand_in", kubeconfig))
