from rayvitals.model.base import Frozen
from rayvitals.model.sections.fields import View


class Data(Frozen):
    view: View


class DataPlan(Frozen):
    pass
