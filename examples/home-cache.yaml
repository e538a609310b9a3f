# Symptom: Ray warns that /tmp/ray is over 95% full, though it holds only 3 GB.
# Cause: a cache under the home directory holds 115 GB of the same disk.
#
# With no annotation, ScratchAvailable turns False with the reason ScratchFull:
#   The filesystem of /tmp/ray has reached 95% full on HEAD. The largest directory in the pod is
#   /home/ray/.cache/huggingface/hub.
#
# So that it harms no node, this is in MiB, and a small memory-backed volume stands for the node's disk.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: home-cache
spec:
  rayVersion: 2.61.0
  headGroupSpec:
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.61.0
            # KubeRay runs this before `ray start`.
            command:
              - mkdir -p ~/.cache/huggingface/hub && head -c 115M /dev/zero > ~/.cache/huggingface/hub/weights
                && head -c 3M /dev/zero > /tmp/ray/earlier-logs
            env: [{name: RAY_AUTH_MODE, value: disabled}]
            resources: {limits: {cpu: "1", memory: 4Gi}}
            volumeMounts:
              - {name: disk, mountPath: /tmp/ray, subPath: ray}
              - {name: disk, mountPath: /home/ray/.cache, subPath: cache}
        volumes: [{name: disk, emptyDir: {medium: Memory, sizeLimit: 123Mi}}]
