from rayvitals.model.sections.limits import Limits

LIMITS = Limits(view="live")
