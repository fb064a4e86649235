"""The `proxy` command."""

import click

from ctxtrace.cli.arguments import Command, number, option
from ctxtrace.cli.output import note, warnings_as_notes


@click.command(cls=Command)
@option("--upstream", "URL", "The provider, such as https://api.openai.com/v1.", required=True)
@number("--port", "N", "The port. 0 is any free one.", least=0, most=65535, default=0)
def command(upstream: str, port: int) -> None:
    """Record any program that can be given a base address.

    Prints that address, and relays what is sent to it until Ctrl-C.
    """
    from ctxtrace.record.launch.serve import serve_until_stopped

    def announce(address: str) -> None:
        print(address, flush=True)
        note("give your program this base address. `ctxtrace view` follows its calls, and Ctrl-C stops.")

    with warnings_as_notes():
        note(serve_until_stopped(upstream, port, announce))
