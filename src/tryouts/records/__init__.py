"""The typed records that every other package uses."""

# mypy: implicit-reexport
# ruff: noqa: F401

from .attempt import Attempt, Score
from .candidate import Candidate, Provenance, ServerInfo, digest
from .conversation import Call, Continuation, Image, Listener, Message, Reply, Request, Status, Text, ToolCall
from .row import Figure, Row
from .settings import Json, Settings
from .task import Case, Check, Example, Logged, Repository, Suite, Task, Tools, Workspace
