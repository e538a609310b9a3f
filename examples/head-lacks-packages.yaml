# Symptom: resuming a tuning run dies with an AssertionError.
# Cause: the driver runs on the head, which lacks four packages that the workers install.
#
# With no annotation, PackagesConsistent warns with the reason PackageMissingOnHead:
#   The head, HEAD, lacks hyperopt, lz4, optuna, tensorboardx, which group workers has.
#
# To make that an error:
#   kubectl annotate raycluster head-lacks-packages rayvitals.io/require-packages=hyperopt,lz4,optuna,tensorboardX
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: head-lacks-packages
spec:
  rayVersion: 2.61.0
  headGroupSpec:
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.61.0
            env: [{name: RAY_AUTH_MODE, value: disabled}]
            resources: {limits: {cpu: "1", memory: 4Gi}}
  workerGroupSpecs:
    - groupName: workers
      replicas: 1
      minReplicas: 1
      maxReplicas: 1
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.61.0
              # KubeRay runs this before `ray start`.
              command: [pip install --no-deps hyperopt lz4 optuna tensorboardX]
              env: [{name: RAY_AUTH_MODE, value: disabled}]
              resources: {limits: {cpu: "1", memory: 4Gi}}
