"""Read a configuration's prompts, and make of each the messages for a test."""

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...checks.promptfoo.assertion import Script
from ...errors import UsageError
from ...records import Json, Message
from ...util import javascript
from ...util.text import MAX_FILE_BYTES, convert
from ...util.yaml_text import parse_yaml
from .files import DATA_SUFFIXES, FILE, Files, as_list, is_script
from .templates import Templates

_PATH = re.compile(r"[^\n{]+\.(?:[cm]?[jt]s|py|j2|jsonl?|md|txt|ya?ml|csv|sh)(?::[\w.]+)?")
_ELSEWHERE = re.compile(r"exec:|(?:portkey|langfuse|helicone)://")
_SEPARATOR = re.compile(r"^[^\S\n]*---[^\S\n]*$", re.MULTILINE)
_LIKE_JSON = re.compile(r'\{.*\}|\[\s*(?:["{\[\d-]|true|false|null).*\]', re.DOTALL)


class Prompt(NamedTuple):
    text: str  # a template, or the place of the script
    label: str = ""
    config: Json | None = None  # over that of a provider
    script: Script | None = None

    def is_named(self, name: str) -> bool:
        """Return whether a provider's list of prompts means this one by `name`, which may be a group's."""
        return self.label == name or self.label.startswith(name[:-1] if name.endswith("*") else f"{name}:")

    @property
    def setting(self) -> str:
        """The candidate's `prompt`. An empty comment goes first if the text is blank, or its @ would mean a file."""
        return "{##}" * (self.text.startswith("@") or not self.text.strip()) + self.text


def prompt_settings(prompts: Sequence[Prompt]) -> dict[str, str] | list[str]:
    """Return each prompt as a candidate's setting, by its label if all have one of their own."""
    by_label = {prompt.label: prompt.setting for prompt in prompts if prompt.label}
    return by_label if len(by_label) == len(prompts) else [prompt.setting for prompt in prompts]


def read_prompts(given: Any, files: Files) -> list[Prompt]:
    """Raises ValueError for a prompt of the wrong shape."""
    if isinstance(given, dict):
        given = [{"raw": raw, "label": label} for raw, label in given.items()]
    prompts: dict[str, Prompt] = {}
    for item in as_list(given) or ["{{prompt}}"]:
        fields = item if isinstance(item, dict) else {"raw": item}
        if not isinstance(raw := fields.get("raw") or fields.get("id"), str):
            raise ValueError("a prompt is neither text nor has an id; one that starts with {{ needs quotes")
        config = convert(fields.get("config") or {}, Json)
        for prompt in _read(raw, files):
            prompts[prompt.text] = prompt._replace(label=str(fields.get("label") or prompt.label), config=config)
    if not prompts:
        raise ValueError("its files hold no prompts")
    return [*prompts.values()]


def _read(raw: str, files: Files) -> Iterator[Prompt]:
    if _ELSEWHERE.match(raw):
        raise ValueError(f"tryouts cannot get the prompt {raw:.80}")
    is_path = _PATH.fullmatch(raw) and (" " not in raw or os.path.exists(files.folder / raw))  # noqa: PTH110 (it never raises)
    if not (raw.startswith(FILE) or is_path):
        yield Prompt(raw)
    elif is_script(raw):
        script = files.script(FILE + raw.removeprefix(FILE))
        if script.language == "python" and not script.function:
            raise ValueError(f"the prompt {raw} names no function, as FILE.py:NAME would")
        yield Prompt(raw, script.function or Path(script.file).stem, script=script)
    else:
        for path in files.find(raw):
            if path.suffix == ".csv":
                yield from _in_table(files.text(path))
                continue
            texts = [text for text in _texts_in(path, files) if text.strip()]
            yield from (Prompt(text, path.stem * (len(texts) == 1)) for text in texts)


def _in_table(text: str) -> list[Prompt]:
    """Return the prompts of the columns `prompt` and `label`, or else one for each line."""
    if "," not in text:
        return [Prompt(line) for line in text.split("\n") if line.strip().lower() not in ("", "prompt")]
    csv.field_size_limit(MAX_FILE_BYTES)
    rows = csv.DictReader(io.StringIO(text), restval="", skipinitialspace=True)
    return [Prompt(row["prompt"].strip(), row.get("label", "").strip()) for row in rows if row.get("prompt")]


def _texts_in(path: Path, files: Files) -> list[str]:
    text = files.text(path)
    if path.suffix in DATA_SUFFIXES:
        try:
            value = (javascript.parse if path.suffix == ".json" else parse_yaml)(text)
        except ValueError:  # it may be valid once it is filled in
            return [text]
        return [javascript.stringify(files.filled(value))]
    if path.suffix == ".txt":
        return [part.strip() for part in _SEPARATOR.split(text)]
    if path.suffix not in (".md", ".j2", ".jsonl"):
        raise UsageError(f"tryouts does not read prompts from {path.name}. Save them as .txt, .md, .json or .yaml.")
    return text.split("\n") if path.suffix == ".jsonl" else [text]


def messages_for(prompt: Prompt, variables: Json, options: Json, templates: Templates) -> tuple[Message, ...]:
    """Raises ValueError if the prompt makes no messages of these variables, or none that we can send."""
    text = _call(prompt.script, variables) if prompt.script else prompt.text
    text = f"{options.get('prefix') or ''}{text}{options.get('suffix') or ''}"
    if "_conversation" in text:
        raise ValueError("tryouts does not honour _conversation")
    structure = None
    with suppress(ValueError):
        structure = javascript.parse(text) if text.lstrip().startswith(("[", "{")) else None
    if structure is not None:  # each text of it is filled in by itself, so no variable can break it
        return _as_messages(templates.fill_all(structure, variables))
    text = templates.fill_prompt(text, variables)
    if text.lstrip().startswith("- role:"):
        return _as_messages(parse_yaml(text))
    if _LIKE_JSON.fullmatch(text.strip()):
        try:
            structure = javascript.parse(text)
        except ValueError:
            raise ValueError("a prompt looks like JSON, but is not valid once it is filled in") from None
        return _as_messages(structure)
    return (Message("user", text),)


def _call(script: Script, variables: Json) -> str:
    from ...checks.promptfoo.scripts import call

    made = call(script, context={"vars": variables, "provider": {}})
    if isinstance(made, dict) and made.get("config"):
        raise ValueError("tryouts does not honour the config that a prompt's function gives")
    made = made.get("prompt", made) if isinstance(made, dict) else made
    if not isinstance(made, str | list):
        raise ValueError("a prompt's function gave neither text nor messages")
    return made if isinstance(made, str) else javascript.stringify(made)


def _as_messages(structure: Any) -> tuple[Message, ...]:
    from ...wire.chat_completions import read_request

    try:
        messages = tuple(read_request({"messages": structure}).messages)
    except ValueError:
        messages = ()
    if not messages:
        raise ValueError("a prompt is JSON or YAML, but no list of messages")
    if any(message.attachments for message in messages):
        raise ValueError("tryouts sends only the text of a configuration's prompts, and one holds more")
    return messages
