"""A RayCluster that really runs in the sandbox, on two cores."""

RAY_VERSION = "2.61.0"
RAY_IMAGE = f"localhost/ray:{RAY_VERSION}"

_START_PARAMS = {"num-cpus": "1", "object-store-memory": str(80 * 2**20)}  # Ray's least is 75 MiB


def ray_cluster(name, namespace, workers=2, annotations=None):
    """A head and the group `workers`, one pod to a node, within Pod Security `restricted`."""
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": {"name": name, "namespace": namespace, "annotations": dict(annotations or {})},
        "spec": {
            "rayVersion": RAY_VERSION,
            "headGroupSpec": {
                # The dashboard starts a dozen Python processes.
                "rayStartParams": {**_START_PARAMS, "include-dashboard": "false"},
                "template": _template(name, "ray-head"),
            },
            "workerGroupSpecs": [
                {
                    "groupName": "workers",
                    "replicas": workers,
                    "minReplicas": 0,
                    "maxReplicas": max(workers, 10),
                    "rayStartParams": dict(_START_PARAMS),
                    "template": _template(name, "ray-worker"),
                }
            ],
        },
    }


def _template(cluster_name, container_name):
    container = {
        "name": container_name,
        "image": RAY_IMAGE,
        "env": [{"name": "RAY_AUTH_MODE", "value": "disabled"}],
        "resources": {"requests": {"cpu": "200m", "memory": "2Gi"}, "limits": {"memory": "2Gi"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "ray-tmp", "mountPath": "/tmp/ray"}],
        # KubeRay's check, without its delay.
        "readinessProbe": {
            "httpGet": {"path": "/api/healthz", "port": 52365},
            "periodSeconds": 2,
            "timeoutSeconds": 5,
            "failureThreshold": 25,
        },
    }
    spread = {
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {"ray.io/cluster": cluster_name}},
        "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule",
    }
    return {
        "spec": {
            "containers": [container],
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
            "terminationGracePeriodSeconds": 5,
            "topologySpreadConstraints": [spread],
            "volumes": [{"name": "ray-tmp", "emptyDir": {"medium": "Memory", "sizeLimit": "256Mi"}}],
        }
    }
