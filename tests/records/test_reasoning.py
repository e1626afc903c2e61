"""Only a reply's answer is graded: not its reasoning, and nothing past the end of its turn."""

import json

import pytest
from hypothesis import given, strategies as st

from tryouts import Attempt
from tryouts.records.reasoning import KNOWN

THOUGHTS = [
    "<think>{}</think>",
    "<THINK>\n{}\n</THINK>\n\n",
    "{}\n</think>\n\n",
    "{}. </think> ",
    "<think>{0}</think><think>{0}</think>",
    "[THINK]{}[/THINK]",
    "<thought>{}</thought>\n",
    "{}</thought>",
    "<reasoning>{}</reasoning>",
    "<seed:think>{}<seed:cot_budget_reflect>9 left</seed:cot_budget_reflect></seed:think>",
    "<mm:think>{}</mm:think>",
    "{}</ifm|think_fast>",
    "<think:opensource>{}</think:opensource>",
    "◁think▷{}◁/think▷",
    "<|inner_prefix|>{}<|inner_suffix|>",
    "Here are my reasoning steps:\n{}\n[BEGIN FINAL RESPONSE]\n",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>",
    "<|channel>thought\n{}<channel|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>",
    "analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "analysis{}assistantfinal",
    "Thinking...\n{}\n...done thinking.\n\n",
    " to=self<|message|>{}<|eom|><|start|>assistant to=user<|message|>",
    " to=self{}assistant to=user",
    "{}<|close|>think<|sep|><|open|>response<|sep|>",
    "<|message_model|><|content_thinking|>{}<|end_message|><|message_model|><|content_text|>",
    "<|think|>{}<|end|><|begin|>assistant<|content|>",
]


def answer(reply):
    return Attempt(reply=reply).answer


@pytest.mark.parametrize("thought", THOUGHTS)
@pytest.mark.parametrize("words", ["It is 36", 'It\'s "36"', "```python\nx = 36", "I end with `</think>`, so 36", ""])
def test_a_thought_is_no_part_of_the_answer(thought, words):
    for said in ("42", '"42"', "```python\nx = 42\n```"):
        assert answer(thought.format(words) + said) == said


@pytest.mark.parametrize(
    "reply",
    ["<seed:think>It is 42", "<|channel|>analysis<|message|>It is 42<|end|>", "analysisWe get 42", "[THINK]42</s>"],
)
def test_a_thought_that_never_closes_leaves_no_answer(reply):
    assert answer(reply) == ""


@pytest.mark.parametrize("end", KNOWN.ending)
def test_a_reply_ends_with_its_turn(end):
    assert answer(f"42{end}") == answer(f"42 {end}\nAnd with 8 rows? <think>Hm.</think> 56") == "42"
    assert answer(f"<think>36</think>```\n42\n```{end}") == "```\n42\n```"


def test_the_wrapper_of_an_answer_is_dropped():
    assert answer("<think>36</think>\n<response>42</response>") == "42"
    assert answer("<|START_TEXT|>42<|END_TEXT|><|END_OF_TURN_TOKEN|>") == "42"


@pytest.mark.parametrize(
    "reply",
    [
        "Was <s>$20</s>, now $10",
        '<s class="old">\n$20\n</s>\n<b>$10</b>',
        "analysis of variance",
        "analysisResult = run()",
        "to=alice@example.com",
        "A turn ends with `<|im_end|>`, and Llama's with `<|eot_id|>`",
        "ChatML ends a turn with <|im_end|> and then starts the next.",
        "The token is <|endoftext|>.",
        "Models reason between <think> and </think> tags.",
        "They write <think>...</think> first.",
        "Like this:\n```\n<|im_start|>user\nHi<|im_end|>\n<think>\n```\nThat is all.",
        'def clean(text):\n    """Drop what is before\n    </think>\n    """\n    return text',
        'text = re.sub(r"<think>.*?</think>", "", text)',
        "stops = ['</s>', '<|im_end|>']",
        '{"text": "Hello<|im_end|>"}',
        "<entry>\n<thought>Be kind.</thought>\n</entry>",
        "The body is\n<response>\n<status>ok</status>\n</response>",
        "items[EOS] = table[inst] + list<eot>",
    ],
)
def test_a_reply_that_only_talks_about_marks_is_whole(reply):
    assert answer(reply) == answer(f"<think>Hm.</think>{reply}<|im_end|>") == reply


@given(st.lists(st.sampled_from([*KNOWN.opening, *KNOWN.closing, *KNOWN.ending, "a", " ", "\n", "`", '"', "<s>"])))
def test_an_answer_holds_nothing_that_the_reply_did_not(pieces):
    rest = iter("".join(pieces))
    assert all(character in rest for character in answer("".join(pieces)))


def test_the_collected_replies_keep_no_mark(shared):
    rows = map(json.loads, (shared / "cases/replies.jsonl").read_text("utf-8").splitlines())
    answers = {answer(row["reply"]) for row in rows if row["kind"].startswith(("reasoning-tags", "stop-token"))}
    assert answers == {
        *("", "35", "42", "Answer: 42", "B", "Oslo", "The capital is Oslo.", "Soft water falling."),
        '{"name": "Ida", "age": 31}',
    }
