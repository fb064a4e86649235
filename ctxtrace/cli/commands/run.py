"""The `run` command."""

from contextlib import suppress

import typer

from ctxtrace.cli.output import note


def run(command: list[str] = typer.Argument(metavar="COMMAND", help="Such as: -- python app.py")) -> None:
    """Record a Python program without editing it.

    Records its Python children too, and ends with its exit status.
    """
    from ctxtrace.record.launch.child import end_with
    from ctxtrace.record.launch.run import run_recorded

    status, sentences = run_recorded(command)
    with suppress(OSError):  # a closed terminal must not change the status
        for sentence in sentences:
            note(sentence)
    end_with(status)
