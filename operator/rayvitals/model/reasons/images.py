"""ImagesConsistent."""

from rayvitals.model.conditions import Condition
from rayvitals.model.reasons.catalogue import ERROR, OK, WARNING, declare

SAME_IMAGES = declare("SameImages", Condition.IMAGES, OK, "The pods of each group run the same image")
IMAGE_MISMATCH = declare(
    "ImageMismatch",
    Condition.IMAGES,
    ERROR,
    "One tag stands for different images within a group",
    "Pin the image by digest or by a tag that never moves, then recreate the pod",
)
IMAGE_OUTDATED = declare(
    "ImageOutdated",
    Condition.IMAGES,
    WARNING,
    "Pods run another image than their group's template",
    "KubeRay keeps running pods when the template changes: recreate them",
)
