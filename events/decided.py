"""The events that the gate decides. None of them quotes a text."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field

from learngate.events.fields import Record, VersionId

Cause = Literal["request", "smoke", "watch"]


class Rule(StrEnum):
    PARENT = "parent"
    CHANGES = "changes"
    NARROW = "narrow"
    PLAN = "plan"
    PRIVACY = "privacy"
    VOICE_DEFAULT = "voice_default"
    TEMPLATE = "template"
    EVIDENCE = "evidence"
    IMPROVES = "improves"
    INTERRUPTIONS = "interruptions"
    STABILITY = "stability"
    VOICE_SHARE = "voice_share"
    APPROVAL = "approval"
    UNFROZEN = "unfrozen"
    STANDING = "standing"


class Reason(StrEnum):
    NO_PARENT = "no_parent"
    SUPERSEDED = "superseded"
    NO_CHANGE = "no_change"
    TOO_BROAD = "too_broad"
    NO_PLAN = "no_plan"
    PRIVACY = "privacy"
    VOICE_DEFAULT = "voice_default"
    DROPPED_VARIABLE = "dropped_variable"
    REGRESSED = "regressed"
    INCONCLUSIVE = "inconclusive"
    EVIDENCE_MISSING = "evidence_missing"
    INTERRUPTIONS = "interruptions"
    STABILITY = "stability"
    VETOED = "vetoed"
    APPROVAL_MISSING = "approval_missing"
    WITHDRAWN = "withdrawn"


class Check(Record):
    """One rule applied to one version. `detail` says what was seen and what was needed."""

    rule: Rule
    state: Literal["pass", "fail", "pending"]
    detail: str
    reason: Reason | None = None

    @classmethod
    def passed(cls, rule: Rule, detail: str) -> Self:
        return cls(rule=rule, state="pass", detail=detail)

    @classmethod
    def pending(cls, rule: Rule, detail: str) -> Self:
        return cls(rule=rule, state="pending", detail=detail)

    @classmethod
    def failed(cls, rule: Rule, reason: Reason, detail: str) -> Self:
        return cls(rule=rule, state="fail", detail=detail, reason=reason)


class Decision(Record):
    """`after` places it in its commit: it follows that many of the submitted events."""

    after: int = 0


class ContentChecked(Decision):
    """All that the gate learned from a version's text, so that replay never needs the text itself.

    `approvals` lists what in the change needs a reviewer.
    """

    type: Literal["ContentChecked"] = "ContentChecked"
    version: VersionId
    fingerprint: str | None
    checks: list[Check]
    approvals: list[str]


class TrialOpened(Decision):
    """`number` counts trials since the last promotion by a test. `critical` is the z, or the E, to reach."""

    type: Literal["TrialOpened"] = "TrialOpened"
    version: VersionId
    number: int
    alpha: float
    critical: float


class VersionPromoted(Decision):
    type: Literal["VersionPromoted"] = "VersionPromoted"
    version: VersionId
    checks: list[Check]


class VersionRejected(Decision):
    type: Literal["VersionRejected"] = "VersionRejected"
    version: VersionId
    reasons: list[Reason]
    checks: list[Check]


class VersionRolledBack(Decision):
    """`detail` holds the evidence for a rollback that no person asked for."""

    type: Literal["VersionRolledBack"] = "VersionRolledBack"
    version: VersionId
    to: VersionId
    cause: Cause
    detail: str


class RunsTimedOut(Decision):
    """Every run whose time for an outcome has passed scores as silence."""

    type: Literal["RunsTimedOut"] = "RunsTimedOut"
    count: int


class SubmissionRefused(Decision):
    type: Literal["SubmissionRefused"] = "SubmissionRefused"
    code: str
    message: str


Decided = Annotated[
    ContentChecked
    | TrialOpened
    | VersionPromoted
    | VersionRejected
    | VersionRolledBack
    | RunsTimedOut
    | SubmissionRefused,
    Field(discriminator="type"),
]
