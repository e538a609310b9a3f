"""DataAccessible."""

from rayvitals.model.conditions import Condition
from rayvitals.model.reasons.catalogue import ERROR, OK, UNKNOWN, WARNING, declare

DATA_ACCESSIBLE = declare("Accessible", Condition.DATA, OK, "Declared data is readable, and shared paths are shared")
DATA_MISSING = declare(
    "DataMissing",
    Condition.DATA,
    ERROR,
    "A declared file, folder, object or bucket does not exist",
    "Correct the path, or put the data there, or mount its volume in that group",
)
INVALID_OBJECT_KEY = declare(
    "InvalidObjectKey",
    Condition.DATA,
    ERROR,
    "A declared key has a doubled slash, so pyarrow, which Ray reads with, refuses it",
    "Remove the extra slash where the path is put together",
)
DATA_DENIED = declare(
    "DataAccessDenied",
    Condition.DATA,
    ERROR,
    "The Ray container may not read a data path, or write to a shared one",
    "Grant the right to the Ray container's user, or to its cloud identity",
)
NO_CREDENTIALS = declare(
    "NoCredentials",
    Condition.DATA,
    ERROR,
    "An object store wants credentials, and the Ray container has none in its variables or files",
    "Give that group the credentials, or a service account with a cloud identity",
)
STORE_UNREACHABLE = declare(
    "StoreUnreachable",
    Condition.DATA,
    ERROR,
    "An object store did not answer, twice in a row",
    "Check its endpoint and certificate, and the pod's DNS, proxy and egress rules",
)
MOUNT_NOT_RESPONDING = declare(
    "MountNotResponding",
    Condition.DATA,
    ERROR,
    "The mount of a declared path hung or gave an I/O error, twice in a row",
    "Check the file server, and the volume's driver on that node",
)
SHARED_NOT_WRITABLE = declare(
    "SharedPathNotWritable",
    Condition.DATA,
    ERROR,
    "A shared path is read-only, full, or not a folder",
    "Make it a writable folder, or move it to rayvitals.io/data-paths",
)
NOT_SHARED = declare(
    "NotShared",
    Condition.DATA,
    ERROR,
    "What one pod wrote to a shared path, another does not see",
    "Mount one ReadWriteMany volume there in every group, or use one object store",
)
MARKER_NOT_REMOVED = declare(
    "MarkerNotRemoved",
    Condition.DATA,
    WARNING,
    "A pod can write to a shared path but not delete from it, so its marker stays",
    "Allow it to delete .rayvitals-marker-* there",
)
NO_CLIENT_LIBRARY = declare(
    "NoClientLibrary",
    Condition.DATA,
    UNKNOWN,
    "The Ray image has no client for a declared object store",
    "Add pyarrow to the image, or fsspec with s3fs or gcsfs",
)
DECLARED_TOO_LATE = declare(
    "UriDeclaredAfterPod",
    Condition.DATA,
    UNKNOWN,
    "A pod is older than the first object URI, so its probe has neither the memory nor the credentials",
    "Recreate the pod when convenient",
)
LOCATION_NOT_CHECKED = declare(
    "LocationNotChecked",
    Condition.DATA,
    UNKNOWN,
    "A declared location leads to a secret mount or a link-local address, where the probe does not go",
    "Remove it from the annotation",
)
DATA_PENDING = declare("DataCheckPending", Condition.DATA, UNKNOWN, "A declared location is still being checked")
