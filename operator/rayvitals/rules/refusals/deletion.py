"""A RayJob's deletionStrategy, which has two forms: onSuccess with onFailure, or deletionRules."""

import itertools
from collections.abc import Iterator

from rayvitals.model.finding import Finding
from rayvitals.rules.fields import Field
from rayvitals.rules.refusals.common import below, refusal, refusals
from rayvitals.rules.subject import Subject

# Each deletes all that those before it do.
ORDER = ("DeleteWorkers", "DeleteCluster", "DeleteSelf")
STATUSES = ("jobStatus", "jobDeploymentStatus")


def check(subject: Subject) -> Iterator[Finding]:
    strategy, shutdown = subject.job["deletionStrategy"], subject.job["shutdownAfterJobFinishes"]
    if not strategy:
        return
    rules, outcomes = strategy["deletionRules"], (strategy["onSuccess"], strategy["onFailure"])
    if rules.items:
        yield from refusals(
            (shutdown.is_true, shutdown, "this together with deletionRules", "Remove it, and let a rule delete"),
            *((each, each, "this together with deletionRules", "Write it as a rule") for each in outcomes),
        )
        yield from _unusable(subject, [rule["policy"] for rule in rules.items])
        yield from _rules(rules.items)
    elif any(outcomes):
        policies = [each["policy"] for each in outcomes]
        for policy in policies:
            is_at_odds = shutdown.is_true and policy.text == "DeleteNone"
            yield from refusals(
                (not policy, policy, "a strategy that lacks this", "Give both onSuccess and onFailure a policy"),
                (is_at_odds, policy, "this together with shutdownAfterJobFinishes", "Choose one or the other"),
            )
        yield from _unusable(subject, policies)
    else:
        yield refusal(strategy, "an empty strategy", "Add deletionRules, or remove it")


def _unusable(subject: Subject, policies: list[Field]) -> Iterator[Finding]:
    selects = bool(subject.job["clusterSelector"].entries)
    for policy in policies:
        if selects and policy.text in ("DeleteWorkers", "DeleteCluster"):
            yield refusal(policy, "to delete from a cluster that the job only selects", "Use DeleteSelf or DeleteNone")
        elif subject.autoscales and policy.text == "DeleteWorkers":
            yield refusal(policy, "to delete workers while autoscaling is on", "Use another policy")


def _rules(rules: list[Field]) -> Iterator[Finding]:
    delays: dict[tuple[str, str], dict[str, Field]] = {}  # by status, then by policy
    for rule in rules:
        condition, policy = rule["condition"], rule["policy"].text
        yield from below(0, condition["ttlSeconds"])
        statuses = [(key, condition[key].text) for key in STATUSES if condition[key]]
        if len(statuses) != 1:
            yield refusal(condition, "a condition without exactly one status", f"Set either {' or '.join(STATUSES)}")
        elif policy in delays.setdefault(statuses[0], {}):
            yield refusal(rule, "a second rule with the same policy and status", "Remove one of them")
        else:
            delays[statuses[0]][policy] = condition["ttlSeconds"]
    for delay in delays.values():
        for first, then in itertools.pairwise(policy for policy in ORDER if policy in delay):
            if (delay[then].number or 0) < (delay[first].number or 0):
                yield refusal(delay[then], f"{then} sooner than {first}", f"Make it at least that of the {first} rule")
