from rayvitals.model.base import Frozen
from rayvitals.model.sections.fields import View


class Limits(Frozen):
    view: View
