"""What the probe of a healthy Ray pod says of its processes."""

from rayvitals.model.sections.limits import Gauge, Limits

LIMITS = Limits(view="live", gauges=[Gauge(of="raylet", used=120, limit=65536)], devices=())
