"""The report section of what went wrong for jobs and Serve applications. Each check takes its own kinds from it."""

from rayvitals.checks.common import records
from rayvitals.checks.common.records import Host, Label, Name, Path, Record, Records, Sighting
from rayvitals.checks.common.state import ClusterState
from rayvitals.protocol.report import Section


class Failure(Record):
    key: Label = ""  # of the runtime_env
    package: Name = ""  # for an import, the distribution that has the module in the pod that reports
    other_package: Name = ""
    tool: Name = ""
    module: Name = ""
    library: Name = ""
    is_in_ray: bool = False  # the import was one of Ray's own, as a worker started
    host: Host = ""  # for a set-up, the server; otherwise the node that raised the exception
    path: Path = ""
    # The rest is for a Serve application.
    state: Label = ""
    deployment: Name = ""
    exception: Name = ""

    @property
    def whose(self) -> str:
        if self.application:
            return f"the Serve application {self.application}"
        return f"the job {self.job}" if self.job else "a job"


WORKLOADS = Section[Records[Failure]]("workloads", Records[Failure], is_shared=True)


def where_raised(state: ClusterState, seen: Sighting[Failure]) -> Sighting[Failure]:
    """A worker's exception ends in the driver's log. This moves it to the worker's pod, if that is known."""
    pods = (*state.members.values(), *(dead.member for dead in state.dead_pods))
    raisers = [pod for pod in pods if seen.record.host in pod.addresses]
    # Several nodes may have one address, and then it does not say which.
    return (
        seen._replace(member=raisers[0], folder=None) if len(raisers) == 1 and raisers[0].id != seen.member.id else seen
    )


def failures(state: ClusterState, *kinds: str) -> list[Sighting[Failure]]:
    return records.sightings(state, WORKLOADS, *kinds)
