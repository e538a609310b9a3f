from __future__ import annotations

from rayvitals_probe.board import Observation
from rayvitals_probe.settings import Plan
from rayvitals_probe.views import View


class LimitsCheck:
    def __call__(self, view: View, plan: Plan) -> Observation:
        return Observation({"view": view.kind}, f"{view.kind} view")
