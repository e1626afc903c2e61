"""Any server that is asked in OpenAI's Responses API or in Anthropic's Messages, and not in Chat Completions."""

from ...records import Json, Request, Settings
from ...wire import messages_client, responses_client
from ..server import Server, wants_thinking

_ANTHROPIC_VERSION = "2023-06-01"


class Responses(Server):
    runtime = "openai-responses"
    stream_type = responses_client.ResponsesStream
    essential_fields = frozenset({"model", "input", "tools", "text", "store"})

    def chat_url(self, body: Json) -> str:
        return f"{self.endpoint.base}/responses"

    def encode(self, request: Request) -> Json:
        return responses_client.encode_request(request, self.model, self.runtime_fields(request.settings))

    def runtime_fields(self, settings: Settings) -> Json:
        thinking = wants_thinking(settings)
        return {} if thinking is None else {"reasoning_effort": "medium" if thinking else "none"}


class Messages(Server):
    runtime = "anthropic-messages"
    stream_type = messages_client.MessagesStream
    essential_fields = frozenset({"model", "messages", "system", "tools", "max_tokens", "output_config"})

    def choose_model(self, wanted: str | None) -> Json:
        key = {"x-api-key": self.endpoint.key} if self.endpoint.key else {}
        self.endpoint.http.headers.update(key | {"anthropic-version": _ANTHROPIC_VERSION})
        return super().choose_model(wanted)

    def chat_url(self, body: Json) -> str:
        return f"{self.endpoint.root}/v1/messages"

    def encode(self, request: Request) -> Json:
        return messages_client.encode_request(request, self.model, self.runtime_fields(request.settings))

    def runtime_fields(self, settings: Settings) -> Json:
        if (thinking := wants_thinking(settings)) is not False and (budget := settings.reasoning_budget or 0) > 0:
            return {"thinking": {"type": "enabled", "budget_tokens": budget}}
        return {} if thinking is None else {"thinking": {"type": "adaptive" if thinking else "disabled"}}

    def unsupported(self, settings: Settings) -> list[str]:
        return [name for name in super().unsupported(settings) if name != "reasoning_budget"]
