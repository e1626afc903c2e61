"""The typed records that every other package speaks in."""

from .attempt import Attempt, Call, Score, Status, ToolCall
from .candidate import Candidate, ServerInfo
from .digests import Json, digest
from .figure import Figure
from .provenance import Provenance
from .row import Row
from .settings import Settings
from .task import Case, Check, Example, Message, Repository, Suite, Task, Tools, Workspace

__all__ = [
    "Attempt",
    "Call",
    "Candidate",
    "Case",
    "Check",
    "Example",
    "Figure",
    "Json",
    "Message",
    "Provenance",
    "Repository",
    "Row",
    "Score",
    "ServerInfo",
    "Settings",
    "Status",
    "Suite",
    "Task",
    "ToolCall",
    "Tools",
    "Workspace",
    "digest",
]
