from rayvitals.model.conditions import Condition

CONDITION = Condition("ImagesConsistent")

SAME_IMAGES = CONDITION.ok("SameImages", "The pods of each group run the same image")
IMAGE_MISMATCH = CONDITION.error(
    "ImageMismatch",
    "One tag stands for different images within a group",
    "Pin the image by digest or by a tag that never moves, then recreate the pod",
)
IMAGE_OUTDATED = CONDITION.warning(
    "ImageOutdated",
    "Pods run another image than their group's template",
    "KubeRay keeps running pods when the template changes: recreate them",
)
