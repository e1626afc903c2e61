"""Turn a candidate into the source that serves it, and tell a model for embeddings from one for chat."""

from contextlib import suppress

from msgspec.structs import replace

from ..errors import UsageError
from ..machine.header import read_header
from ..models.candidates import resolve
from ..models.source import ServerSource, Source
from ..models.sources.gguf import GgufSource
from ..records import Candidate, Settings
from ..records.settings import DEFAULT_CONTEXT
from .config import ServedRole

_EMBEDDING_FLAGS = {"--embedding", "--embeddings"}
# A reranker reads a question and a passage in one batch.
_RERANKING = Settings(context=2048, slots=4, server_args=("--reranking", "--batch-size", "2048", "-ub", "2048"))
# A model for embeddings also reads its text in one batch, whose memory may grow with the square of its length.
_EMBEDDING_CONTEXT, _MAX_EMBEDDING_CONTEXT = 2048, 8192


def member_source(role: ServedRole, candidate: Candidate) -> ServerSource:
    """Return the source that serves a candidate in this role, or raise UsageError if it cannot be served."""
    if candidate.source.startswith(("agent:", "cadre:")):
        raise UsageError(f"{candidate.source} cannot be part of a cadre. Name a model or its server.")
    source, *others = resolve([candidate])
    if not isinstance(source, ServerSource):
        raise UsageError(f"{candidate.source} is no server, so it cannot be part of a cadre.")
    if others:
        raise UsageError(f"{candidate.name or candidate.source} stands for several candidates. Name one of them.")
    if not isinstance(source, GgufSource):
        return source
    settings = source.candidate.settings
    arguments = (*(("--device", settings.device) if settings.device else ()), *(settings.server_args or ()))
    if role == "reranker":
        settings, arguments = settings.over(_RERANKING), (*(_RERANKING.server_args or ()), *arguments)
    settings = replace(settings, device=None, server_args=arguments or None)
    return type(source)(replace(source.candidate, settings=settings))


def embeds(source: Source) -> bool:
    """Return whether a model is for embeddings, as its flags or its GGUF's header say. This may download it."""
    is_flagged = _EMBEDDING_FLAGS.intersection(source.candidate.settings.server_args or ())
    return bool(is_flagged or _stated(source, "pooling_type"))


def with_embeddings(source: ServerSource) -> ServerSource:
    """Return the source with the flags that a GGUF for embeddings needs, if it is one."""
    if not _stated(source, "pooling_type"):
        return source
    own = source.candidate.settings
    context = min(
        own.context or _EMBEDDING_CONTEXT,
        _stated(source, "context_length") or _MAX_EMBEDDING_CONTEXT,
        _MAX_EMBEDDING_CONTEXT,
    )
    arguments = ("--embeddings", "--batch-size", str(context), "-ub", str(context), *(own.server_args or ()))
    return type(source)(replace(source.candidate, settings=replace(own, context=context, server_args=arguments)))


def expected_context(source: Source) -> int | None:
    """Return the context that a model will have once it is loaded, or None if only that can tell."""
    context, trained = source.candidate.settings.context, _stated(source, "context_length")
    return min(context or DEFAULT_CONTEXT, trained) if trained else context


def _stated(source: Source, field: str) -> int | None:
    """Return a number from the header of a model that is a GGUF."""
    if isinstance(source, GgufSource):
        weights = source.weights()
        with suppress(UsageError):  # loading it will say what is wrong
            return value if isinstance(value := read_header(weights).get(field), int) else None
    return None
