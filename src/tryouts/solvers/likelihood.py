"""Ask how likely the model finds each of a case's continuations, with no chat template and nothing generated."""

from collections.abc import Sequence
from string import ascii_uppercase

from msgspec.structs import replace

from ..models.server_model import ServerModel
from ..records import Attempt, Case, Continuation, Settings
from .solver import Solver

_REMEDY = "Use a GGUF file, llama-server, transformers:NAME or vLLM."


class Likelihood(Solver):
    def skip_reason(self, cases: Sequence[Case]) -> str | None:
        if self.candidate_settings.rewords_cases:
            remedy = "A built-in task takes examples as a parameter, like mmlu:shots=5."
            return f"it is scored by likelihood, so --prompt, --shots and --replace-system do not apply. {remedy}"
        return None

    async def probe(self) -> str | None:
        fault = await self.model.probe_likelihoods() if isinstance(self.model, ServerModel) else "it only chats"
        return fault and f"it needs the likelihood of a text, which this candidate cannot give ({fault}). {_REMEDY}"

    async def solve(self, case: Case, settings: Settings, seed: int) -> Attempt:
        assert isinstance(self.model, ServerModel)
        earlier = [*filter(None, [settings.system]), *(message.text for message in case.messages[:-1])]
        asked = [
            Continuation(each.text, "\n\n".join([*earlier, each.context or case.prompt])) for each in case.continuations
        ]
        reply = await self.model.likelihoods(asked, settings)
        lines = (
            f"{letter} {logprob:8.3f}  {' '.join(each.text.split())}"
            for letter, logprob, each in zip(ascii_uppercase, reply.logprobs, asked, strict=False)
        )
        return replace(
            Attempt.from_replies([reply]),
            reply="\n".join(lines),
            solver={"logprobs": list(reply.logprobs)} if reply.logprobs else {},
            deadline_s=settings.deadline_s,
        )
