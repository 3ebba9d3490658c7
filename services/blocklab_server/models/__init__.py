"""The tables. A change here needs a migration in `migrations/versions`; a test compares the two."""

from blocklab_server.models.base import Base, now
from blocklab_server.models.people import Credential, CredentialKind, Role, User
from blocklab_server.models.standings import Finding, FindingKind, Forecast, Standing
from blocklab_server.models.submissions import (
    UNTALLIED,
    EarlierResult,
    JobKind,
    LabVersion,
    Lane,
    Proposal,
    Regrade,
    RegradeState,
    Submission,
    new_id,
)
from blocklab_server.models.term import AuditEntry, Comment, Counts, Course, Extension, LabRule, Override

__all__ = [
    "UNTALLIED",
    "AuditEntry",
    "Base",
    "Comment",
    "Counts",
    "Course",
    "Credential",
    "CredentialKind",
    "EarlierResult",
    "Extension",
    "Finding",
    "FindingKind",
    "Forecast",
    "JobKind",
    "LabRule",
    "LabVersion",
    "Lane",
    "Override",
    "Proposal",
    "Regrade",
    "RegradeState",
    "Role",
    "Standing",
    "Submission",
    "User",
    "new_id",
    "now",
]
