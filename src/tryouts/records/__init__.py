"""The typed records that every other package speaks in."""

from .attempt import Attempt, Score
from .candidate import Candidate, ServerInfo, digest
from .conversation import Call, Image, Listener, Message, Reply, Request, Status, Text, ToolCall
from .figure import Figure
from .provenance import Provenance
from .row import Row
from .settings import Json, Settings
from .task import Case, Check, Example, Repository, Suite, Task, Tools, Workspace

__all__ = [
    "Attempt",
    "Call",
    "Candidate",
    "Case",
    "Check",
    "Example",
    "Figure",
    "Image",
    "Json",
    "Listener",
    "Message",
    "Provenance",
    "Reply",
    "Repository",
    "Request",
    "Row",
    "Score",
    "ServerInfo",
    "Settings",
    "Status",
    "Suite",
    "Task",
    "Text",
    "ToolCall",
    "Tools",
    "Workspace",
    "digest",
]
