"""CodeConsistent."""

from rayvitals.model.conditions import Condition
from rayvitals.model.reasons.catalogue import ERROR, OK, UNKNOWN, WARNING, declare

SAME_CODE = declare(
    "SameCode", Condition.CODE, OK, "Editable installs, import paths and declared code hold the same files everywhere"
)
CODE_MISMATCH = declare(
    "CodeMismatch",
    Condition.CODE,
    ERROR,
    "Pods hold different versions of the code",
    "Pull or copy the code there, or list what may differ in a .rayignore file",
)
CODE_MISSING = declare(
    "CodeMissing",
    Condition.CODE,
    ERROR,
    "A code folder is absent, empty or unreadable",
    "Check the path, and what fetches or mounts the code there",
)
CODE_DIFFERS_BY_IMAGE = declare(
    "CodeDiffersAcrossImages",
    Condition.CODE,
    WARNING,
    "Code that was not declared differs only between pods that run different images",
    "Build the images from one commit, or list what may differ in a .rayignore file",
)
PROJECT_FILES_DIFFER = declare(
    "ProjectFilesDiffer",
    Condition.CODE,
    WARNING,
    "In a project that was not declared, pods differ only in what may be a job's output or a driver's script",
    "Copy them if jobs read them; list them in .gitignore if jobs write them",
)
CODE_TOO_LARGE = declare(
    "CodeTooLarge",
    Condition.CODE,
    UNKNOWN,
    "A pod's code is more than 150,000 files, 2 GiB, 64 levels or 32 trees",
    "List what is not code in a .rayignore file, or name the folders that are in rayvitals.io/code-paths",
)
CODE_BEING_READ = declare("CodeBeingRead", Condition.CODE, UNKNOWN, "A large tree is being hashed for the first time")
