"""Whether the pods that can write to a shared path see one another's markers."""

from typing import NamedTuple

from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.data import outcomes, reasons
from rayvitals.checks.data.planner import PodResult, writers_among
from rayvitals.model.finding import Finding
from rayvitals.model.locations import Location
from rayvitals.model.text import few
from rayvitals.objects.pods import Member


class Conclusion(NamedTuple):
    finding: Finding | None
    settled: set[str]  # the ids of the pods that are known to share it, or known not to


class _Visibility(NamedTuple):
    writer: Member
    seeing: set[str]
    blind: dict[str, str]  # id to name


def _visibility(writer: PodResult, working: list[PodResult], starting: set[str]) -> _Visibility:
    visibility = _Visibility(writer.member, set(), {})
    is_reliable = writer.result.vouched and writer.member.id not in starting
    for member, result in working:
        sighting = result.sighting_of(writer.member.id)
        if sighting is None or member is writer.member:
            continue
        if sighting.seen:
            visibility.seeing.add(member.id)
        elif is_reliable and sighting.marker == writer.result.marker and member.id not in starting:
            visibility.blind[member.id] = member.name
    return visibility


def conclude(state: ClusterState, location: Location, working: list[PodResult], starting: set[str]) -> Conclusion:
    if len(working) < 2:
        return Conclusion(None, {member.id for member, _ in working})
    markers = [_visibility(writer, working, starting) for writer in writers_among(working)]
    # The writer that most pods agree with is not to blame.
    best, other = sorted(markers, key=lambda visibility: -len(visibility.seeing))
    if not best.seeing:
        readers = {member.id for member, _ in working} - starting - {best.writer.id, other.writer.id}
        # Until a third pod has looked for both, either writer may yet turn out to be the only one apart.
        is_sure = all(each.blind and (not readers or readers & each.blind.keys()) for each in markers)
        if not is_sure and not (best.blind and state.was_told(reasons.NOT_SHARED, best.writer.name)):
            return Conclusion(None, set())
        return _not_shared(location, best, also_blamed=[best.writer.name])
    if best.blind:
        return _not_shared(location, best, also_blamed=[])
    together = {best.writer.id, *best.seeing}
    if other.writer.id in together and together & other.blind.keys():  # shared one way only, as on an overlay
        return _not_shared(location, other, also_blamed=[other.writer.name])
    return Conclusion(None, together)


def _not_shared(location: Location, visibility: _Visibility, also_blamed: list[str]) -> Conclusion:
    blind = list(visibility.blind.values())
    detail = f"{outcomes.shown(location)} is not shared: written on {visibility.writer.name}, unseen on {few(blind)}"
    finding = Finding.of(reasons.NOT_SHARED, detail, [*blind, *also_blamed])
    return Conclusion(finding, {visibility.writer.id, *visibility.seeing, *visibility.blind})
