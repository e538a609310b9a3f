"""The flags of `ray start`."""

KNOWN_RAY = (2, 61, 0)

PORTS = (
    *("port", "object-manager-port", "node-manager-port", "ray-client-server-port", "dashboard-port"),
    *("dashboard-agent-listen-port", "dashboard-agent-grpc-port", "runtime-env-agent-port", "metrics-export-port"),
)
BYTES = ("memory", "object-store-memory", "system-reserved-memory")
_BY_TYPE = {
    "port": (*PORTS, "min-worker-port", "max-worker-port"),
    "bytes": BYTES,
    "count": ("num-cpus", "num-gpus"),
    "number": ("system-reserved-cpu",),
    "boolean": ("include-dashboard", "include-log-monitor"),
    "json": ("resources", "system-config"),
    "switch": (
        *("head", "block", "no-redirect-output", "enable-object-reconstruction", "no-monitor", "verbose"),
        *("ray-debugger-external", "disable-usage-stats", "enable-resource-isolation"),
    ),
    "ports": ("worker-port-list", "redis-shard-ports"),
    "text": (
        *("node-ip-address", "address", "node-name", "redis-username", "redis-password", "dashboard-host"),
        *("plasma-directory", "object-spilling-directory", "autoscaling-config", "temp-dir", "tracing-startup-hook"),
        *("labels", "labels-file", "cgroup-path", "proxy-server-url"),
    ),
    "style": ("log-style",),
    "colour": ("log-color",),
}
TYPES = {name: kind for kind, names in _BY_TYPE.items() for name in names}
# Some earlier Ray has each of these.
REMOVED = (
    *("storage", "gcs-server-port", "dashboard-grpc-port", "redis-max-memory", "num-redis-shards"),
    *("plasma-store-socket-name", "raylet-socket-name"),
)
HEAD_ONLY = ("head", "port", "redis-shard-ports", "include-dashboard", "system-config")
