"""The layout of --help, which is the same for every command: what it does, examples, its main options, the rest."""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import Any

import click

from ..errors import unknown

Decorator = Callable[[Any], Any]


class Heading(StrEnum):
    """The groups of options, in the order in which --help lists them."""

    MAIN = "Options"
    MORE = "More options"
    CASES = "Cases"
    PROMPTS = "Prompts"
    REPLIES = "Replies"
    SERVERS = "Servers"
    WAITING = "Waiting and streaming"
    AGENTS = "Agents"
    STORE = "What is kept"
    CLUSTER = "Many machines"
    SANDBOX = "The sandbox"


class Option(click.Option):
    def __init__(self, *arguments: Any, heading: Heading, **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        self.heading = heading


def option(heading: Heading, *flags: str, **attributes: Any) -> Decorator:
    """Declare an option that --help lists under `heading`, unless the command leads with it."""
    return click.option(*flags, cls=Option, heading=heading, **attributes)


class Command(click.Command):
    """A command with `examples`. If it has many options, `leads_with` names the few that -h shows."""

    def __init__(self, *arguments: Any, examples: Sequence[str] = (), leads_with: str = "", **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        self.examples, self.main_flags = examples, leads_with.split()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["is_brief"] = "-h" in args and "--help" not in args
        return super().parse_args(ctx, args)

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        if self.examples:
            with formatter.section("Examples" if len(self.examples) > 1 else "Example"):
                for example in self.examples:
                    formatter.write(f"  tryouts {example}\n")  # not wrapped, so that it can be pasted
        if isinstance(self, click.Group):
            self.format_commands(ctx, formatter)
        is_brief = self.main_flags and ctx.meta.get("is_brief")
        for heading in [Heading.MAIN] if is_brief else Heading:
            if records := [*self._options_under(heading, ctx)]:
                with formatter.section(heading):
                    formatter.write_dl(records, col_max=26)
        if is_brief:
            formatter.write_paragraph()
            formatter.write_text(f"`{ctx.command_path} --help` shows all the options.")
        else:
            self.format_epilog(ctx, formatter)

    def _options_under(self, heading: Heading, ctx: click.Context) -> Iterator[tuple[str, str]]:
        """Yield the flags and the description of each option that belongs under a heading."""
        options = {each.opts[0]: each for each in self.get_params(ctx) if isinstance(each, click.Option)}
        main = [options.pop(flag) for flag in self.main_flags]
        ungrouped = Heading.MORE if main else Heading.MAIN
        others = [each for each in options.values() if getattr(each, "heading", ungrouped) == heading]
        for each in main + others if heading == Heading.MAIN else others:
            if record := each.get_help_record(ctx):
                yield record


class Group(Command, click.Group):
    """A command with commands of its own, which guesses the one that a mistyped name means."""

    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not args[0].startswith("-") and not ctx.resilient_parsing:
            raise unknown("command", args[0], names)
        return super().resolve_command(ctx, args)


def command(name: str, *examples: str, leads_with: str = "", **attributes: Any) -> Decorator:
    """Declare a command. Its examples leave out the word `tryouts`."""
    return click.command(name, cls=Command, examples=examples, leads_with=leads_with, **attributes)
