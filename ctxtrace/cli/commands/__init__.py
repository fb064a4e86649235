"""The Typer application, which lists the commands. Each command is in the module of its name.

A command imports what it needs when it runs, so that `--help` and `list` start at once. The docstring of a
command's function is its `--help` text.
"""

import typer

from ctxtrace import settings
from ctxtrace.cli.commands.list import list_traces
from ctxtrace.cli.output import warnings_as_notes

from . import (
    accept,
    blame,
    check,
    demo,
    diff,
    export,
    proxy,
    prune,
    rerun,
    rules,
    run,
    search,
    show,
    snapshot,
    stats,
    tokens,
    view,
    whatif,
    why,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ctxtrace {version('ctxtrace')}")
        raise typer.Exit


@app.callback()
def _start(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Show the version."),
) -> None:
    """See what a language model was really shown. New here? Run `ctxtrace demo`.

    Exit status: 0 when clean, 1 for findings or differences, 2 when the command could not do its job.
    """
    if context.invoked_subcommand != "demo":
        # Read the settings once, so that a bad one fails at the start and later look-ups cost nothing.
        with warnings_as_notes():
            context.with_resource(settings.fixed(settings.current()))


app.command()(demo.demo)
app.command(context_settings={"allow_interspersed_args": False})(run.run)
app.command()(proxy.proxy)
app.command()(view.view)
app.command("list")(list_traces)
app.command()(search.search)
app.command()(show.show)
app.command()(tokens.tokens)
app.command()(diff.diff)
app.command()(blame.blame)
app.command()(snapshot.snapshot)
app.command()(export.export)
app.command()(check.check)
app.command()(accept.accept)
app.command()(rules.rules)
app.command()(stats.stats)
app.command()(whatif.whatif)
app.command(cls=rerun.WithPairs)(rerun.rerun)
app.command()(why.why)
app.command()(prune.prune)
