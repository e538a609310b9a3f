# The one source of the alerts. templates/monitoring/ renders it for Prometheus and for Grafana.
# Names are API, and are Grafana's uids: add, never rename. Each has a section in docs/runbook.md.
#
# An alert watches one of:
#   condition  that condition's errors or, with `warnings`, those of its warnings
#   probes     the pods whose probe is in that state
#   expr       PromQL, in which $THRESHOLD and $SETTLED are filled in (see _queries.tpl)
#
# The first two are about a Ray cluster, as is an `expr` with $CLUSTER in its summary. These name the cluster's owner.
#
# So that one fault pages once, an alert stays quiet while another, if enabled, has its likely cause:
#   yields     `reasons` (or all) give way `to` these alerts' reasons (or `any`), in the same Ray cluster
#   unless     for an `expr`: another alert, and the PromQL that shows its fault

RayVitalsProcessesFailing:
  condition: ProcessesHealthy
  for: 5m
  severity: critical
  summary: A Ray pod, one of Ray's services or a Serve application cannot start or stay up, or has hit a limit
  yields:
    # A raylet that loses the GCS fails its probes, and exits.
    - reasons: [RayCrashLooping, RayletGone, RayNotReady, KilledForFailedProbe]
      to:
        RayVitalsDNSFailing: [NameNotFound, ResolverUnreachable, WrongAddress]
        RayVitalsPeersUnreachable:
          - HeadUnreachable
          - ServiceUnreachable
          - ServiceLacksGCSPort
          - PodUnreachable
          - NodeUnreachable
          - NodePairUnreachable
          - GroupUnreachable
          - PortsBlocked
          - WrongAdvertisedAddress
          - GRPCProxied
        RayVitalsScratchUnavailable: [ScratchNotWritable]

RayVitalsDNSFailing:
  condition: DNSResolvable
  for: 5m
  severity: critical
  summary: A name that Ray needs does not resolve as it should
  yields:
    - reasons: [ServiceHasNoEndpoints]
      to: {RayVitalsProcessesFailing: any, RayVitalsPeersUnreachable: [GCSNotListening]}

RayVitalsPeersUnreachable:
  condition: PeersReachable
  for: 5m
  severity: critical
  summary: Pods cannot reach the head, each other or an endpoint
  yields:
    - reasons: [GCSNotListening, ServiceHasNoEndpoints]
      to:
        RayVitalsProcessesFailing: [RayCrashLooping, OutOfMemory, RayletGone, InitContainerFailing, ImagePullFailed]
    # What cuts a pod off from its peers cuts it off from the resolver too. Healthy makes the same choice.
    - reasons:
        - HeadUnreachable
        - ServiceUnreachable
        - PodUnreachable
        - NodeUnreachable
        - NodePairUnreachable
        - GroupUnreachable
        - PortsBlocked
      to: {RayVitalsDNSFailing: [ResolverUnreachable]}

RayVitalsScratchUnavailable:
  condition: ScratchAvailable
  for: 2m
  severity: critical
  summary: A place that Ray writes to is out of room, or not writable

RayVitalsDataInaccessible:
  condition: DataAccessible
  for: 5m
  severity: critical
  summary: Data cannot be read or written, or a shared path is not shared
  yields:
    - reasons: [StoreUnreachable, MountNotResponding]
      to:
        RayVitalsDNSFailing: [ResolverUnreachable, EndpointNotFound]
        RayVitalsPeersUnreachable: [PodUnreachable, NodeUnreachable, EndpointUnreachable]

# These three wait longer, since pods differ for a while during a rollout or a sync.

RayVitalsImagesDiffer:
  condition: ImagesConsistent
  for: 15m
  severity: warning
  summary: Pods of one group run different images

RayVitalsPackagesDiffer:
  condition: PackagesConsistent
  for: 15m
  severity: warning
  summary: Ray, Python or packages differ between pods, or a required one is missing
  yields:
    - to: {RayVitalsImagesDiffer: any}
    - reasons: [RayVersionMismatch, PythonVersionMismatch]
      to: {RayVitalsProcessesFailing: [RayCrashLooping]}

RayVitalsCodeDiffers:
  condition: CodeConsistent
  for: 15m
  severity: warning
  summary: Code differs between pods, or is missing
  yields:
    - to: {RayVitalsImagesDiffer: any}

# A failure that is over counts as an error for 3 minutes, so these two wait less than that.

RayVitalsRuntimeEnvFailing:
  condition: RuntimeEnvReady
  for: 2m
  severity: warning
  summary: A runtime_env cannot be set up, or an import fails
  yields:
    - reasons: [RuntimeEnvFailed, RuntimeEnvStuck]
      to:
        RayVitalsDNSFailing: [ResolverUnreachable, EndpointNotFound]
        RayVitalsPeersUnreachable: [EndpointUnreachable]
        RayVitalsScratchUnavailable: [ScratchFull, ScratchNotWritable]
    - reasons: [ModuleNotFound, RequiredModuleMissing]
      to: {RayVitalsPackagesDiffer: [RequiredPackageMissing, PackageMismatch]}

RayVitalsAcceleratorsUnusable:
  condition: AcceleratorsUsable
  for: 2m
  severity: warning
  summary: A GPU driver is too old for its CUDA, or an RDMA device is missing or down

RayVitalsResourcesInsufficient:
  condition: ResourcesSufficient
  for: 2m
  severity: warning
  summary: Ray lacks memory or room for objects, is asked for what no group has, or cannot scale
  yields:
    - reasons: [ObjectStoreFull, SpillingFailed]
      to: {RayVitalsScratchUnavailable: [ScratchFull, ScratchNotWritable]}

# In a shared cluster one job's failure is a warning for 15 minutes. These two wait longer, so only a repeated one fires.

RayVitalsJobsKeepFailingToLoad:
  condition: RuntimeEnvReady
  warnings: [RuntimeEnvFailed, RuntimeEnvStuck, ModuleNotFound, BinaryMismatch, SharedLibraryMissing, IncompatiblePackages]
  for: 30m
  severity: info
  summary: Jobs on a shared cluster keep failing on a runtime_env or an import

RayVitalsJobsKeepLackingResources:
  condition: ResourcesSufficient
  warnings: [WorkersKilledForMemory, ObjectStoreFull, DemandInfeasible]
  for: 30m
  severity: info
  summary: Jobs on a shared cluster keep running out of memory, or wait for what no group has

RayVitalsSpecInvalid:
  condition: SpecValid
  for: 15m
  severity: warning
  summary: The spec or an annotation has an error
  yields:
    # Once the mistake has broken something, that is the alert.
    - to:
        RayVitalsProcessesFailing: any
        RayVitalsDNSFailing: any
        RayVitalsPeersUnreachable: any
        RayVitalsScratchUnavailable: any
        RayVitalsDataInaccessible: any
        RayVitalsPackagesDiffer: [RayVersionMismatch, PythonVersionMismatch]

RayVitalsScratchFillingUp:
  condition: ScratchAvailable
  warnings: [ScratchFillingUp]
  for: 1m  # the forecast may look only 5 minutes ahead
  severity: warning
  summary: A place that Ray writes to will be full within the hour
  yields:
    - to: {RayVitalsScratchUnavailable: [ScratchFull, ScratchBelowMinimum, StorageLimitReached]}

RayVitalsScratchLow:
  condition: ScratchAvailable
  warnings: [ScratchLow, StorageLimitNear, InodesLow]
  for: 30m
  severity: warning
  summary: A place that Ray writes to is nearly full
  yields:
    - to:
        RayVitalsScratchUnavailable: [ScratchFull, ScratchBelowMinimum, StorageLimitReached, InodesExhausted]
        RayVitalsScratchFillingUp: [ScratchFillingUp]

RayVitalsProbesSilent:
  probes: silent
  threshold: 0  # pods
  for: 10m
  severity: warning
  summary: Probes have stopped reporting, so their pods are not checked
  yields:
    - to:
        RayVitalsDNSFailing: [ResolverUnreachable]
        RayVitalsPeersUnreachable: any
        RayVitalsProcessesFailing: [RayCrashLooping, OutOfMemory, PidsExhausted]

RayVitalsProbesMissing:
  probes: absent
  threshold: 0  # pods
  for: 1h
  severity: info  # every cluster that is older than the install has it
  summary: Pods have no probe, so they are not checked

RayVitalsNoHead:
  expr: >-
    max by (cluster, namespace, ray_io_cluster) (rayvitals_has_head) == 0
    unless on (cluster, namespace, ray_io_cluster) rayvitals_findings{severity="error"}
  for: 10m
  severity: critical
  summary: $CLUSTER has no head pod (NoHead)
  description: KubeRay has not made one, and reports no refusal. Check that it runs, and read its Events.

RayVitalsFlapping:
  # Such an error never lasts its own `for`, and may keep another alert quiet. One that comes once stays for under 30m.
  expr: |-
    max by (cluster, namespace, ray_io_cluster, condition, reason) (
      count_over_time(rayvitals_findings{severity="error"}[15m])
      / on (cluster, job, instance, namespace, ray_io_cluster) group_left
      count_over_time(rayvitals_last_evaluation_timestamp_seconds[15m]) < 0.9
    )
  for: 35m
  severity: warning
  summary: "$CLUSTER: an error keeps coming and going ({{ $labels.reason }})"
  description: The RayCluster's Events have each time that rayvitals.io/{{ $labels.condition }} turned False.

RayVitalsControllerDown:
  expr: absent($SETTLED)
  for: 10m
  severity: critical
  summary: The rayvitals controller is down, keeps restarting, or is not scraped
  description: No alert about a Ray cluster can fire, and the conditions are frozen. Ray itself is unaffected.

RayVitalsControllerStale:
  expr: |-
    max by (cluster, namespace) (
      time() - rayvitals_last_list_timestamp_seconds
      and on (cluster, job, instance) ($SETTLED)
    ) > $THRESHOLD
  threshold: 600  # seconds; it lists every 120
  for: 5m
  severity: critical
  summary: The rayvitals controller cannot read the Kubernetes API
  description: It has not listed pods and clusters for over $THRESHOLD seconds, so its findings may be out of date.

RayVitalsClusterNotJudged:
  # A cluster that has never been judged has no series, and shows only in the count of errors.
  expr: |-
    max by (cluster, namespace, ray_io_cluster) (
      timestamp(rayvitals_last_evaluation_timestamp_seconds) - rayvitals_last_evaluation_timestamp_seconds
    ) > $THRESHOLD
    or on (cluster) max by (cluster, namespace) (rate(rayvitals_evaluation_errors_total[5m])) > 0
  threshold: 120  # seconds; it judges at least every 30
  for: 10m
  severity: warning
  summary: rayvitals cannot judge {{ if $labels.ray_io_cluster }}$CLUSTER{{ else }}a Ray cluster{{ end }}
  description: Its conditions are out of date, or Unknown because of a bug. The controller's log has any error.

RayVitalsCannotPublish:
  expr: max by (cluster, namespace) (rayvitals_stale_conditions) > 0
  unless:
    # The wait is short, so this must show as soon as one list is overdue. It leaves out the age of the scrape.
    RayVitalsControllerStale: timestamp(rayvitals_last_list_timestamp_seconds) - rayvitals_last_list_timestamp_seconds > 150
  for: 2m
  severity: critical
  summary: The rayvitals controller cannot write the conditions of Ray clusters
  description: >-
    The API server keeps refusing the writes, so those conditions are out of date. The controller's log has its answer.
    The metrics, and so the other alerts, are unaffected.

RayVitalsWritesFailing:
  expr: sum by (cluster, namespace, resource) (rate(rayvitals_write_errors_total[5m])) > 0
  unless:
    RayVitalsControllerStale: time() - rayvitals_last_list_timestamp_seconds > 300
  for: 15m
  severity: warning
  summary: The API server refuses the rayvitals controller's {{ $labels.resource }} writes
  description: The controller's log has the API server's answer. The metrics, and so the other alerts, are unaffected.

RayVitalsWebhookDown:
  expr: absent(rayvitals_build_info{component="webhook"})
  unless:
    RayVitalsControllerDown: absent_over_time(rayvitals_build_info{component="controller"}[5m])
  for: 10m
  severity: warning
  summary: No replica of the rayvitals webhook is up, or none is scraped
  description: New Ray pods start without a probe, and specs are not checked at admission.

RayVitalsCertificateExpiring:
  expr: >-
    (min by (cluster, namespace, certificate) (rayvitals_certificate_expiry_timestamp_seconds) - time()) / 86400
    < $THRESHOLD
  threshold: 14  # days; the webhook renews with 30 left
  for: 15m
  severity: warning
  summary: The rayvitals {{ $labels.certificate }} certificate has under $THRESHOLD days left
  description: Once it ends, probes cannot report and new Ray pods get no probe.
