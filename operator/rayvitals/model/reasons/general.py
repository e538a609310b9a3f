"""Reasons that can stand on any condition, and those of Healthy and ProbesReporting."""

from rayvitals.model.conditions import Condition
from rayvitals.model.reasons.catalogue import ERROR, OK, UNKNOWN, declare

ALL_PASSED = declare("AllChecksPassed", Condition.HEALTHY, OK, "No check found anything wrong")

SUSPENDED = declare("Suspended", None, UNKNOWN, "The cluster is suspended, so there is nothing to observe")
NO_HEAD = declare(
    "NoHead", None, UNKNOWN, "The cluster has no head pod", "If this lasts, read KubeRay's events on the RayCluster"
)
PROBES_PAUSED = declare(
    "ProbesPaused", None, UNKNOWN, "The probes are paused", "Set the chart's probes.paused to false to resume"
)
HEAD_STARTING = declare("HeadStarting", None, UNKNOWN, "The head is still starting")
STARTING = declare("Starting", None, UNKNOWN, "Workers are still starting")
CONFIRMING = declare("Confirming", None, UNKNOWN, "A check has just failed, and is being repeated")
NO_SIDECAR = declare(
    "NoSidecar",
    None,
    UNKNOWN,
    "Pods were created while rayvitals was absent, paused or opted out",
    "A pod gets the probe only when it is created: recreate it when convenient",
)
INJECTION_SKIPPED = declare(
    "InjectionSkipped",
    None,
    UNKNOWN,
    "The probe was left out, because it might have harmed the pod",
    "Remove the obstacle, then recreate the pod",
)
CA_REPLACED = declare(
    "CAReplaced",
    None,
    UNKNOWN,
    "Probes trust a certificate authority that no longer exists",
    "Restore the operator's certificate Secret, or recreate the pod",
)
NO_REPORT = declare(
    "NoReport",
    None,
    UNKNOWN,
    "A probe has not reported for a minute",
    "Allow egress to TCP 8443 of the rayvitals controller's pod, and read `kubectl logs POD -c rayvitals-probe`",
)
NOT_OBSERVED = declare(
    "NotObserved",
    None,
    UNKNOWN,
    "A probe reports, but could not observe this",
    "Read `kubectl logs POD -c rayvitals-probe`",
)
NO_ENDPOINTS = declare(
    "ServiceHasNoEndpoints",
    None,
    ERROR,
    "The head Service leads to no pod. `DNSResolvable` says so if it is headless, and `PeersReachable` if not",
    "Check that the head pod is Ready, and that its labels match the Service's selector",
)
VOLUME_NOT_VISIBLE = declare(
    "VolumeNotVisible",
    None,
    UNKNOWN,
    "The probe does not see the live Ray container, and cannot safely mount the volume or tell what start-up adds",
    "Set rayvitals.io/view to live, then recreate the pod",
)
NOT_CONFIGURED = declare("NotConfigured", None, OK, "There is nothing to check")
FINDINGS_IGNORED = declare("FindingsIgnored", None, OK, "The only findings are silenced by `rayvitals.io/ignore`")

REPORTING = declare("Reporting", Condition.PROBES, OK, "Every running Ray pod has a fresh report")
# Ends that message while it is so. `rayvitals status --wait` looks for it.
SOME_UNCHECKED = "Some workers are still starting, and have not been checked"
