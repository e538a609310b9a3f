# Every replica dies minutes after it starts, when it first opens the dataset. The job joins DATA_ROOT and DATASET with
# a slash, and DATA_ROOT already ends in one, so the object's key starts with "/".
#
# With the same path declared, rayvitals says so as soon as the pods are ready:
#
#   rayvitals.io/DataAccessible  False  InvalidObjectKey
#   On ranker-head-..., ranker-workers-worker-...: pyarrow refuses s3://datasets//clicks/train.parquet (a doubled slash
#   makes its key start with "/"), but s3://datasets/clicks/train.parquet exists.
#
# The Secret `store-keys` holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave AWS_ENDPOINT_URL out for AWS itself.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ranker
  annotations:
    rayvitals.io/data-paths: s3://datasets//clicks/train.parquet
spec:
  rayVersion: "2.61.0"
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - &ray
            name: ray
            image: rayproject/ray:2.61.0
            env:
              - {name: RAY_AUTH_MODE, value: disabled}
              - {name: DATA_ROOT, value: "s3://datasets/"}
              - {name: DATASET, value: clicks/train.parquet}
              - {name: AWS_ENDPOINT_URL, value: "http://minio.storage:9000"}
            envFrom:
              - secretRef: {name: store-keys}
            resources:
              requests: {cpu: "1", memory: 4Gi}
              limits: {memory: 4Gi}
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 0
      maxReplicas: 2
      rayStartParams: {}
      template:
        spec:
          containers:
            - *ray
