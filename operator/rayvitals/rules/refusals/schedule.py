"""A RayCronJob's time zone."""

import re
from collections.abc import Iterator

from rayvitals.model.finding import Finding
from rayvitals.rules.refusals.common import refusals
from rayvitals.rules.subject import Subject

# Only the form of a name: the list of places is KubeRay's, and grows. The names without an area are a closed set.
ZONE = re.compile(
    r"""(?:posix/|right/)?(?:
        (?:Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Brazil|Canada|Chile|Etc|Europe|Indian|Mexico
          |Pacific|US)(?:/[A-Z][A-Za-z0-9_+-]*){1,2}
        |Local|UTC|UCT|Universal|Zulu|Greenwich|GMT(?:[+-]?0)?|[CEMW]ET|[EHM]ST|EST5EDT|CST6CDT|MST7MDT|PST8PDT
        |Cuba|Egypt|Eire|Factory|GB|GB-Eire|Hongkong|Iceland|Iran|Israel|Jamaica|Japan|Kwajalein|Libya|Navajo
        |NZ|NZ-CHAT|Poland|Portugal|PRC|ROC|ROK|Singapore|Turkey|W-SU
    )""",
    re.VERBOSE,
)


def check(subject: Subject) -> Iterator[Finding]:
    schedule, zone = subject.root["spec"]["schedule"], subject.root["spec"]["timeZone"]
    yield from refusals(
        ("TZ" in schedule.text, schedule, "a time zone in the schedule", "Move it to timeZone"),
        (zone and not ZONE.fullmatch(zone.text), zone, "an unknown time zone", "Use an IANA name such as Europe/Paris"),
    )
