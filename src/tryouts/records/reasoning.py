"""Find the answer in a reply's text, which may also hold the model's reasoning and the token that ends its turn.

Servers take both out only for the families that they know, and only if they were started with the right parser.
"""

import re
from functools import cache
from typing import NamedTuple


class Marks(NamedTuple):
    """What models write around an answer. In a mark, a space stands for any white space, and … for a few words."""

    opening: tuple[str, ...] = ()  # what follows is not the answer
    closing: tuple[str, ...] = ()  # what came before is not the answer, even if the prompt held the opening mark
    ending: tuple[str, ...] = ()  # the turn is over


_TAGS = (
    *("think", "Think", "THINK", "thinking", "Thinking", "THINKING", "thought", "Thought", "reasoning"),
    *("seed:think", "mm:think", "think:opensource", "ifm|think", "ifm|think_fast", "ifm|think_faster"),
)
_FAMILIES = {
    "most": Marks(tuple(f"<{tag}>" for tag in _TAGS), tuple(f"</{tag}>" for tag in _TAGS), ("</s>", "<|endoftext|>")),
    "Apertus": Marks(("<|inner_prefix|>",), ("<|inner_suffix|>",), ("<|assistant_end|>", "<|user_start|>")),
    "Apriel": Marks((), ("[BEGIN FINAL RESPONSE]",), ("[END FINAL RESPONSE]", "<|begin_user|>")),
    "ChatML": Marks(ending=("<|im_end|>", "<|im_start|>user", "<|ifm|im_end|>")),
    "Cohere": Marks(
        ("<|START_THINKING|>",),
        ("<|END_THINKING|>", "<|START_RESPONSE|>", "<|START_TEXT|>"),
        ("<|END_RESPONSE|>", "<|END_TEXT|>", "<|END_OF_TURN_TOKEN|>"),
    ),
    "DeepSeek": Marks(ending=("<｜end▁of▁sentence｜>", "<｜User｜>")),
    "Gemma": Marks(
        ("<|channel>thought",),
        ("<channel|>",),
        ("<end_of_turn>", "<start_of_turn>user", "<turn|>", "<|turn>user", "<eos>"),
    ),
    "GLM": Marks(ending=("<|user|>", "<|observation|>")),
    "Granite": Marks((), ("</think> <response>",), ("</response>", "<|end_of_text|>")),
    "Harmony": Marks(
        ("<|start|>assistant", "<|channel|>analysis", "<|channel|>commentary"),
        ("<|channel|>final…<|message|>", "<|start|>assistant <|message|>"),
        ("<|end|>", "<|return|>", "<|call|>", "<|start|>user"),
    ),
    "Inkling": Marks(
        ("<|message_model|>", "<|content_thinking|>"),
        ("<|content_text|>",),
        ("<|end_message|>", "<|content_model_end_sampling|>"),
    ),
    "Kimi": Marks(
        ("◁think▷", "<|open|>think<|sep|>"),
        ("◁/think▷", "<|close|>think<|sep|>", "<|open|>response<|sep|>"),
        ("<|close|>response<|sep|>", "<|close|>message<|sep|>", "<|end_of_msg|>"),
    ),
    "Llama": Marks(ending=("<|eot_id|>", "<|eom_id|>", "<|start_header_id|>user")),
    "MiniMax": Marks(ending=("[e~[", "<end_of_sentence>")),
    "Mistral": Marks(("[THINK]", "[think]"), ("[/THINK]", "[/think]"), ("[INST]",)),
    "Muse": Marks((), ("<|start|>assistant to=user<|message|>",), ("<|eot|>", "<|eom|>")),
    "Ollama's command": Marks(closing=("...done thinking.",)),
    "OpenThinker": Marks(
        ("<|begin_of_thought|>",), ("<|end_of_thought|>", "<|begin_of_solution|>"), ("<|end_of_solution|>",)
    ),
    "Solar": Marks(("<|begin|>assistant", "<|think|>"), ("<|content|>",), ("<|flush|>", "<|calls|>")),
    "others": Marks(
        ending=(
            *("<seed:eos>", "<|message_sep|>", "<SPECIAL_12>", "<sep>", "<|role_end|>", "</assistant>"),
            *("<｜hy_eos…｜>", "<end_of_utterance>", "<|end_of_turn|>", "<|eos|>", "<EOT>", "[|endofturn|]"),
        )
    ),
}
KNOWN = Marks(*(tuple(mark for marks in kind for mark in marks) for kind in zip(*_FAMILIES.values(), strict=True)))

# Where a server drops special tokens, only the words between them are left.
# This maps the word that then opens a thought to the words that close it.
_BARE_WORDS = {"analysis": "assistantfinal", "to=self": "assistant to=user"}
_BARE_THOUGHT = re.compile(r"(?:analysis|to=self)(?:We|The|User|I|Need|Let)\b")
# A mark inside one of these is part of what the reply says.
_QUOTED = r"""
    ```[^\n`]*\n(?:(?!```)[\s\S])*+```(?!\w) | `[^`\n]+` | "{3}[\s\S]*?"{3} | "[^"\n]*" | (?<!\w)[bfr]?'[^'\n]*'(?!\w)
  | (?:(?=<s[ >])|(?!\A))<(?P<element>s|thought|reasoning|response|assistant)[ >]
    (?:(?!</?(?P=element)[ >])[\s\S])*+</(?P=element)>
  | (?<=\w[ ])<[\w:]+>(?:\.{3}|…)</[\w:]+>
"""
_SENTENCE_BEFORE, _SENTENCE_AFTER = re.compile(r"[\w,:] |.\("), re.compile(r"[.,;:)]| [a-z]+[ .,]")


class Split(NamedTuple):
    reasoning: str  # with its marks
    answer: str


def without_reasoning(text: str) -> str:
    """Return the text without inline reasoning, and only up to the end of the turn."""
    return split_reasoning(text).answer


def split_reasoning(text: str, marks: Marks = KNOWN) -> Split:
    """Split off closed thoughts, one that never closes, and all that precedes a lone closing mark."""
    text = text.strip()
    if text.startswith(("analysis", "to=")):
        if "<|message|>" not in text:
            return _split_bare_words(text, marks)
        text = ("<|start|>assistant " if text.startswith("to=") else "<|channel|>") + text
    return _split_at_marks(text, marks)


def _split_bare_words(text: str, marks: Marks) -> Split:
    for start, closing in _BARE_WORDS.items():
        if text.startswith(start) and closing in text:
            thought, _, rest = text.partition(closing)
            return Split(thought, _split_at_marks(rest.strip(), marks).answer)
    return Split(text, "") if _BARE_THOUGHT.match(text) else _split_at_marks(text, marks)


def _split_at_marks(text: str, marks: Marks) -> Split:
    may_have_mark = "<" in text or "[" in text or "◁" in text or "...done" in text  # far quicker than the pattern
    if not may_have_mark or not (any_mark := _pattern(marks)).search(text):
        return Split("", text)
    thoughts, kept, start, is_thinking = list[str](), list[str](), 0, False
    position, end = 0, len(text)
    # A thought may leave a quote or a fence open, so only the answer's own are looked for.
    while found := (any_mark if is_thinking else _pattern(marks, or_quoted=True)).search(text, position):
        position, kind = found.end(), (found.lastgroup or "").partition("_")[0]
        if kind not in Marks._fields or _is_mentioned(text, found, is_thinking):
            continue
        if kind == "closing":
            if not is_thinking:
                thoughts += kept
                kept.clear()
            thoughts.append(text[start:position])
            start, is_thinking = position, False
        elif is_thinking:
            continue
        elif kind == "opening":
            kept.append(text[start : found.start()])
            start, is_thinking = found.start(), True
        else:
            end = found.start()
            break
    (thoughts if is_thinking else kept).append(text[start:end])
    return Split("".join(thoughts), "".join(kept).strip())


def _is_mentioned(text: str, mark: re.Match[str], is_thinking: bool) -> bool:
    """Return whether a mark is only talked about: in backticks, or outside a thought, in the middle of a sentence."""
    start, end = mark.span()
    if is_thinking:
        return text[start - 1 : start] == "`" == text[end : end + 1] and text[end : end + 2] != "``"
    return start > 1 and bool(_SENTENCE_BEFORE.match(text, start - 2) and _SENTENCE_AFTER.match(text, end))


@cache
def _pattern(marks: Marks, *, or_quoted: bool = False) -> re.Pattern[str]:
    """Match any of the marks, and name its kind as the last group. Of two that start alike, the longer wins."""
    kinds = {mark: kind for kind, own in marks._asdict().items() for mark in own}
    choices = [f"(?x:{_QUOTED})"] if or_quoted else []
    for number, mark in enumerate(sorted(kinds, key=len, reverse=True)):
        text = re.escape(mark).replace(r"\ ", r"\s*").replace("…", ".{0,40}?")
        choices.append(f"{text}(?P<{kinds[mark]}_{number}>)")
    return re.compile("|".join(choices))
