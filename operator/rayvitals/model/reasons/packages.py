"""PackagesConsistent."""

from rayvitals.model.conditions import Condition
from rayvitals.model.reasons.catalogue import ERROR, OK, UNKNOWN, WARNING, declare

SAME_PACKAGES = declare("SamePackages", Condition.PACKAGES, OK, "Ray, Python and the installed packages agree")
RAY_MISMATCH = declare(
    "RayVersionMismatch",
    Condition.PACKAGES,
    ERROR,
    "A worker's Ray differs from the head's",
    "Install the same Ray version on every pod",
)
PYTHON_MISMATCH = declare(
    "PythonVersionMismatch",
    Condition.PACKAGES,
    ERROR,
    "A worker's Python differs from the head's by more than Ray accepts",
    "Use the same Python, to the patch level, on every pod",
)
PACKAGE_MISMATCH = declare(
    "PackageMismatch",
    Condition.PACKAGES,
    ERROR,
    "Pods of one group have different packages",
    "Recreate the pod that differs, or list the package in rayvitals.io/ignore-packages",
)
REQUIRED_PACKAGE_MISSING = declare(
    "RequiredPackageMissing",
    Condition.PACKAGES,
    ERROR,
    "A pod lacks a required package",
    "Install it there, or correct rayvitals.io/require-packages",
)
PACKAGE_OUT_OF_RANGE = declare(
    "RequiredVersionNotMet",
    Condition.PACKAGES,
    ERROR,
    "A pod has a required package in a version outside the range",
    "Install a version in the range, or correct rayvitals.io/require-packages",
)
REQUIREMENT_NOT_IN_IMAGE = declare(
    "RequirementNotInImage",
    Condition.PACKAGES,
    UNKNOWN,
    "The image does not meet a requirement, and the probe cannot see what the Ray container installs at start-up",
    "Add it to the image, or set rayvitals.io/view to live and recreate the pod",
)
GROUPS_DIFFER = declare(
    "PackagesDifferAcrossGroups",
    Condition.PACKAGES,
    WARNING,
    "A worker group has another version of a package than the head",
    "Align the versions, or list the package in rayvitals.io/ignore-packages",
)
HEAD_LACKS_PACKAGE = declare(
    "PackageMissingOnHead",
    Condition.PACKAGES,
    WARNING,
    "Workers have a package that the head, where drivers run, lacks",
    "Install it on the head, or list it in rayvitals.io/ignore-packages",
)

VIEWS_DIFFER = declare(
    "ViewsDiffer",
    Condition.PACKAGES,
    UNKNOWN,
    "The head and a group run different images, and only one of them is seen live, so they cannot be compared",
    "Set rayvitals.io/view to live or to image, then recreate the pods",
)
CALLER_LACKS_PACKAGE = declare(
    "PackageMissingOnCaller",
    Condition.PACKAGES,
    WARNING,
    "The head has a package that the caller of `rayvitals check` lacks",
    "Install it where the driver runs, or list it in rayvitals.io/ignore-packages",
)
