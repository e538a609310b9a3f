# Symptom: training dies with FileNotFoundError for configs/large.yaml.
# Cause: the commit that added it was pulled on the head, and never on the two workers.
#
# With no annotation, CodeConsistent turns False with the reason CodeMismatch:
#   /home/ray/trainer (the editable install of trainer) is not as on the head: on WORKER, WORKER,
#   configs/large.yaml is missing, and trainer.py differs.
#
# The ConfigMaps stand for two commits of a repository.
apiVersion: v1
kind: ConfigMap
metadata:
  name: trainer-old
data:
  setup.py: |
    from setuptools import setup
    setup(name="trainer", version="0.1", py_modules=["trainer"])
  trainer.py: |
    import pathlib
    def train(config="small"):
        return (pathlib.Path(__file__).parent / f"configs/{config}.yaml").read_text()
  small.yaml: "layers: 2"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: trainer-new
data:
  setup.py: |
    from setuptools import setup
    setup(name="trainer", version="0.1", py_modules=["trainer"])
  trainer.py: |
    import pathlib
    def train(config="large"):
        return (pathlib.Path(__file__).parent / f"configs/{config}.yaml").read_text()
  small.yaml: "layers: 2"
  large.yaml: "layers: 48"
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: stale-code
spec:
  rayVersion: 2.61.0
  headGroupSpec:
    template:
      spec:
        containers:
          - &ray
            name: ray
            image: rayproject/ray:2.61.0
            # KubeRay runs this before `ray start`.
            command:
              - mkdir -p ~/trainer/configs && cp /commit/*.py ~/trainer && cp /commit/*.yaml ~/trainer/configs
                && pip install --editable ~/trainer
            env: [{name: RAY_AUTH_MODE, value: disabled}]
            resources: {limits: {cpu: "1", memory: 4Gi}}
            volumeMounts: [{name: commit, mountPath: /commit}]
        volumes: [{name: commit, configMap: {name: trainer-new}}]
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      template:
        spec:
          containers: [*ray]
          volumes: [{name: commit, configMap: {name: trainer-old}}]
