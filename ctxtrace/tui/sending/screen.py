"""The screen that asks before calling a model, and then shows the progress and the result."""

from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal, TypeVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widget import Widget

from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Block, Source, Step
from ctxtrace.report.style import fit, spaced, wrapped
from ctxtrace.tui.app import Viewer
from ctxtrace.tui.screen import View
from ctxtrace.tui.widgets.canvas import Canvas, spread
from ctxtrace.tui.widgets.footer import Footer
from ctxtrace.tui.widgets.pager import Item, Pager, predrawn
from ctxtrace.tui.widgets.prompt import ask
from ctxtrace.tui.work import off_thread

if TYPE_CHECKING:  # the client is slow to import, so that waits until a step is sent
    from ctxtrace.tui.sending.errands import Errand

_T = TypeVar("_T")
_Stage = Literal["Preparing…", "Nothing is sent yet", "Sending…", "Done", "Stopped", "Failed"]
_PROGRESS_SECONDS = 0.1


def send_again(widget: Widget, step: Step, marked: Collection[Block]) -> None:
    """Offer to send a step again, without the marked sections."""

    def prepare(demo_url: str | None) -> "Errand":
        from ctxtrace.tui.sending.errands import rerun_errand

        return rerun_errand(step, marked, demo_url)

    widget.app.push_screen(Sending("rerun", step, prepare))


def ask_why(widget: Widget, step: Step, good: Step | None = None) -> None:
    """Ask for a behaviour and offer to find its cause. It is a call if the recorded reply has one."""
    tool = next((block.name for block in step.answer.blocks if block.source is Source.TOOL_CALLS), "")

    def prepare(typed: str, demo_url: str | None) -> "Errand":
        from ctxtrace.tui.sending.errands import why_errand

        says, calls = (None, typed) if tool else (typed, None)
        return why_errand(step, good, says, calls, demo_url)

    def offer(typed: str) -> None:
        widget.app.push_screen(Sending("why", step, partial(prepare, typed)))

    label = "Why does it call TOOL[:REGEX]" if tool else "Why does it say REGEX"
    ask(widget, label, fit(tool, 200), offer)


class Sending(View):
    """Takes one errand from the question to the report. `prepare` is given the viewer's `demo_url`."""

    TITLE = "Sending"
    BINDINGS: ClassVar = [
        Binding("y", "send", "Send", tooltip="Agree, and send"),
        Binding("n", "decline", show=False, tooltip="Go back, and send nothing"),
        Binding("escape", "stop", "Stop", tooltip="Stop sending, and show what has come"),
        Binding("c", "copy", "Copy the check", tooltip="Copy the check that keeps a cause from coming back"),
    ]
    PARTS: ClassVar = {"Lists": [Pager]}

    def __init__(self, command: str, step: Step, prepare: Callable[[str | None], "Errand"]) -> None:
        super().__init__()
        self._command, self._ref, self._prepare = command, f"{step.trace.id}@{step.number}", prepare
        self._title, self._pager = Canvas("title"), Pager()
        self._errand: Errand | None = None
        self._stage: _Stage = "Preparing…"
        self._check = ""

    def compose(self) -> ComposeResult:
        """Stack the title, the text and the footer."""
        yield from (self._title, self._pager, Footer("footer"))

    def on_mount(self) -> None:
        """Make the timer for progress, and start preparing the question."""
        self._progress_timer = self.set_interval(_PROGRESS_SECONDS, self._show_title, pause=True)
        self._show_title()
        self.run_worker(self._ask())

    def on_unmount(self) -> None:
        """Send nothing more once the screen is gone, however it was left."""
        self.action_stop()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer each key only at its stage, so that no key can agree before the question shows."""
        if action in ("send", "decline"):
            return self._stage == "Nothing is sent yet"
        return {"stop": self._stage == "Sending…", "copy": bool(self._check)}.get(action, True)

    def action_send(self) -> None:
        """Start sending. The facts stay in view meanwhile."""
        if errand := self._errand:
            self._enter("Sending…", Item(errand.lines))
            self.run_worker(self._send(errand))

    def action_decline(self) -> None:
        """Go back."""
        self.app.pop_screen()

    def action_stop(self) -> None:
        """Make the errand end with the replies that it has."""
        if self._errand:
            self._errand.sender.stop()

    def action_copy(self) -> None:
        """Put the check on the clipboard."""
        self.app.copy_to_clipboard(self._check.encode(errors="backslashreplace").decode())
        self.notify("Copied the check.", timeout=2)

    async def _ask(self) -> None:
        """Prepare the errand, and show what it would send."""
        if errand := await self._attempt(partial(self._prepare, cast(Viewer, self.app).demo_url)):
            self._errand = errand
            question = partial(wrapped, "Send? Press y to send, or escape to go back.", style="bold")
            self._enter("Nothing is sent yet", Item(errand.lines), Item(question))

    async def _send(self, errand: "Errand") -> None:
        """Run the errand, and show its report. A long one is laid out off the UI thread too."""
        width = self.app.size.width - 2

        def run() -> tuple[Item, str]:
            report = errand.run()
            return predrawn(report.lines, width), report.check

        if result := await self._attempt(run):
            item, self._check = result
            self._enter("Stopped" if errand.sender.interrupted else "Done", item)

    async def _attempt(self, job: Callable[[], _T]) -> _T | None:
        """Run a job off the UI thread. If it fails, show why and return None."""
        try:
            return await off_thread(job, "sending")
        except (CtxtraceError, OSError, RecursionError) as error:
            message = f"{'The calls ended' if self._errand else 'Nothing was sent'}: {error}"
        hint = (
            "The viewer takes the key and the address from the variables that it was started with. "
            f"`ctxtrace {self._command} {self._ref}` also takes --base-url and --model."
        )
        self._enter(
            "Failed",
            Item(lambda width: spaced([wrapped(message, width, "bold red"), wrapped(hint, width, "dim")])),
        )
        return None

    def _enter(self, stage: _Stage, *items: Item) -> None:
        """Go to a stage, and show its text and its keys."""
        self._stage = stage
        if stage == "Sending…":
            self._progress_timer.resume()
        else:
            self._progress_timer.pause()
        self._pager.show(items)
        self._show_title()
        self.refresh_bindings()

    def _show_title(self) -> None:
        """Show the command and the step, and at the right the stage, or the calls and their cost so far."""
        status: str = self._stage
        if self._errand and self._stage == "Sending…":
            status += f" {self._errand.progress}"
        title = f"{self._command} {self._ref}"
        self._title.show(lambda width: [spread(Text(fit(title, width), "bold"), Text(status, "bold"), width)])
