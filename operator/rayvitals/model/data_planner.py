"""Which data each probe is to look at."""

from rayvitals.model.report import Report
from rayvitals.model.sections.data import DataPlan
from rayvitals.model.state import ClusterState, Member


class DataPlanner:
    def __init__(self, state: ClusterState) -> None:
        self._state = state

    def plan(self, member: Member, report: Report, now: float) -> DataPlan:
        return DataPlan()
