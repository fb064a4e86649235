"""The `proxy` command."""

import typer

from ctxtrace.cli.output import note, warnings_as_notes


def proxy(
    upstream: str = typer.Option(metavar="URL", help="The provider, such as https://api.openai.com/v1."),
    port: int = typer.Option(0, min=0, max=65535, metavar="N", help="The port. By default, any free one."),
) -> None:
    """Record any program that can be given a base address.

    Prints that address, and relays what is sent to it until Ctrl-C.
    """
    from ctxtrace.record.launch.serve import serve_until_stopped

    def announce(address: str) -> None:
        print(address, flush=True)
        note("give your program this base address. `ctxtrace view` follows its calls, and Ctrl-C stops.")

    with warnings_as_notes():
        note(serve_until_stopped(upstream, port, announce))
