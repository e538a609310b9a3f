"""The controller process."""

import asyncio
import ctypes
import functools
import gc
import logging
import sys

from rayvitals.admission import locator
from rayvitals.controller import attacher, authentication, sync
from rayvitals.controller.authentication import Authenticator
from rayvitals.controller.config_maps import ConfigMapKeeper
from rayvitals.controller.diagnoser import Diagnoser, Outputs
from rayvitals.controller.diagnoses import DiagnosisWriter
from rayvitals.controller.evaluator import Evaluator
from rayvitals.controller.events import EventPoster
from rayvitals.controller.metrics import ClusterMetrics
from rayvitals.controller.reports import ReportServer
from rayvitals.controller.status import StatusWriter
from rayvitals.controller.store import Store
from rayvitals.controller.submitters import SubmitterPoller
from rayvitals.kube import client
from rayvitals.kube.resources import Resource
from rayvitals.serving import keepalive, kuberay, process, telemetry, tls
from rayvitals.serving.process import ControllerOptions

log = logging.getLogger(__name__)

# Reports live for ten seconds and hold no cycles. At the default thresholds, GC takes a third of the CPU time.
GC_THRESHOLDS = (20_000, 5, 10)
# While kopf's thread is busy, this one waits so long for the GIL after every system call. The default is 5 ms.
SWITCH_INTERVAL = 0.0001
TRIM_INTERVAL = 10.0
M_MMAP_THRESHOLD, LARGE_BLOCK = -3, 2**20


def _unmap_large_blocks() -> None:
    """Left to itself, glibc raises this threshold until it keeps the buffers of a scrape, and of a list's pages."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK)


async def _return_free_memory() -> None:
    """glibc keeps what a burst of handshakes has freed."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


async def run(options: ControllerOptions) -> None:
    process.raise_file_limit()
    _unmap_large_blocks()
    sys.setswitchinterval(SWITCH_INTERVAL)
    gc.set_threshold(*GC_THRESHOLDS)
    gc.freeze()
    async with client.connect() as kube:
        store, identity = Store(), tls.Identity()
        syncer = sync.Sync(kube, store, options.resync_interval)
        writer = StatusWriter(kube, store)
        evaluator = Evaluator(store, writer, options, identity)
        outputs = Outputs(writer, DiagnosisWriter(kube, store, syncer), EventPoster(kube))
        poller = SubmitterPoller(kube, store.changed_subjects)
        diagnoser = Diagnoser(store, evaluator, poller, outputs, options)
        authenticator = Authenticator(kube, store.pods.owners)
        reports = ReportServer(store, authenticator, evaluator, diagnoser.hold_answer, attaches=options.attach)
        report_server = keepalive.Server(reports.handle, options.bind, options.tls_port, identity.context)
        telemetry.STALE_CONDITIONS.set_function(lambda: writer.stale_count() + outputs.diagnoses.stale_count())
        registry = telemetry.new_registry("controller")
        registry.register(ClusterMetrics(evaluator.evaluations, per_pod=options.pod_metrics))

        def why_unready() -> str | None:
            if not identity.loaded.is_set():
                return "waiting for the certificate Secret"
            if not syncer.has_listed.is_set():
                return "the first list of pods and clusters is not done"
            if not report_server.is_serving:
                return "the clusters are being read"
            # Readiness is the one signal that needs no right to write.
            error = writer.blockage() or outputs.diagnoses.blockage()
            return f"cannot write what it finds: {error}" if error else None

        versions = kuberay.VersionFinder(kube, options.kuberay_version)

        async def find_version() -> None:
            await versions.find()
            store.note_kuberay(versions.found)

        async def evaluate() -> None:
            await versions.has_looked.wait()
            await identity.loaded.wait()
            await syncer.has_listed.wait()
            await authenticator.has_asked_for_keys.wait()
            # Any sooner, every report would be refused, and thousands of handshakes would hold up the list.
            await evaluator.judge_changes()
            await asyncio.gather(report_server.serve(), evaluator.run(), diagnoser.run())

        async def attach() -> None:
            if options.attach:
                finder = locator.Locator(kube, options, identity)
                step = attacher.Attacher(kube, store, evaluator.evaluations, finder).step
                await asyncio.gather(
                    process.repeat("find the controller's Service", finder.locate, locator.INTERVAL),
                    process.repeat("attach probes", step, attacher.INTERVAL),
                )

        async def keep_up_with(resource: Resource) -> None:
            catch_up = functools.partial(syncer.catch_up, resource)
            await process.repeat(f"list {resource.plural}", catch_up, sync.DISCOVERY_INTERVAL)

        follow_secret = functools.partial(identity.follow, kube, options.namespace, options.certificate_secret)
        async with process.listening(process.status_app(registry, why_unready), options.bind, options.http_port):
            log.info("The controller has started", extra={"paused": options.paused})
            try:
                await process.until_signalled(
                    process.repeat("read the certificate Secret", follow_secret, tls.CHECK_INTERVAL),
                    process.repeat("list pods and clusters", syncer.step, sync.DISCOVERY_INTERVAL),
                    *map(keep_up_with, sync.SELECTORS),
                    process.repeat("read KubeRay's version", find_version, kuberay.INTERVAL),
                    process.repeat("read the API server's keys", authenticator.read_keys, authentication.KEYS_INTERVAL),
                    process.repeat("keep the ConfigMaps", ConfigMapKeeper(kube, store).keep, options.resync_interval),
                    process.repeat("list submitter pods", poller.poll, 1.0),
                    process.repeat("return free memory", _return_free_memory, TRIM_INTERVAL),
                    outputs.events.run(),
                    evaluate(),
                    attach(),
                )
            finally:
                syncer.stop()
                writer.stop()
                outputs.diagnoses.stop()
                gc.freeze()  # or Python takes a large store apart before it exits, while the next controller waits
