"""The `run` command."""

from contextlib import suppress

import typer

from ctxtrace.cli.output import note, warnings_as_notes


def run(
    command: list[str] = typer.Argument(metavar="COMMAND", help="Such as: -- python app.py, or -- claude"),
    proxy: bool | None = typer.Option(
        None,
        "--proxy/--no-proxy",
        help="Record through a local proxy. The default for coding agents, node, npx, bun and deno.",
        show_default=False,
    ),
) -> None:
    """Record a program or a coding agent without editing it.

    Records its Python children too, and ends with its exit status.
    """
    from ctxtrace.record.launch.child import end_with
    from ctxtrace.record.launch.run import run_recorded

    with warnings_as_notes():
        status, sentences = run_recorded(command, proxy, note)
    with suppress(OSError):  # a closed terminal must not change the status
        for sentence in sentences:
            note(sentence)
    end_with(status)
