"""The group that lists the commands. Each is called `command` in the module of its name.

A command imports what it needs when it runs, so that `--help` and `list` start at once. The docstring of a
command's function is its `--help` text.
"""

import sys
from importlib import import_module

import click

from ctxtrace import settings
from ctxtrace.cli import INTERRUPTED
from ctxtrace.cli.output import warnings_as_notes
from ctxtrace.errors import suggestion

_NAMES = (
    *("demo", "run", "proxy"),
    *("view", "list", "search", "show", "tokens", "diff", "blame", "snapshot", "export"),
    *("check", "accept", "rules", "stats", "whatif", "rerun", "why", "prune"),
)
"""The commands, in the order in which `--help` lists them."""


class _Commands(click.Group):
    """A group that imports only the command that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """The names of all the commands."""
        return [*_NAMES]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        """The command of this name. A usage error, with the nearest name, if there is none."""
        if cmd_name not in _NAMES:
            ctx.fail(f"No such command {cmd_name!r}.{suggestion(cmd_name, _NAMES)}")
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> None:
        """Runs the command, and ends quietly on Ctrl-C."""
        try:
            super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ctxtrace", message="ctxtrace %(version)s", help="Show the version.")
@click.pass_context
def app(context: click.Context) -> None:
    """See what a language model was really shown. New here? Run `ctxtrace demo`.

    Exit status: 0 when clean, 1 for findings or differences, 2 when the command could not do its job.
    """
    if context.invoked_subcommand != "demo":
        # Read the settings once, so that a bad one fails at the start and later look-ups cost nothing.
        with warnings_as_notes():
            context.with_resource(settings.fixed(settings.current()))
