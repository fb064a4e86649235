"""The key bindings of the replay screen. Those of a single pane are with that pane."""

from textual.binding import Binding, BindingType

from ctxtrace.tui.replay.bars import PANES

KEYS: list[BindingType] = [
    Binding("left,h", "step(-1)", show=False, tooltip="The previous step"),
    Binding("right,l", "step(1)", "Step", key_display="←→", tooltip="The next step"),
    Binding("n", "next(1)", "Finding", tooltip="The next error or warning; in a search, the next hit"),
    Binding("N", "next(-1)", show=False, tooltip="The previous error, warning or hit"),
    Binding("e", "event(1)", show=False, tooltip="The next event, such as a compaction"),
    Binding("E", "event(-1)", show=False, tooltip="The previous event"),
    Binding("right_square_bracket", "in_lane(1)", show=False, tooltip="The next step of this lane"),
    Binding("left_square_bracket", "in_lane(-1)", show=False, tooltip="The previous step of this lane"),
    Binding("home,g", "end(False)", show=False, tooltip="The first step"),
    Binding("end,G", "end(True)", show=False, tooltip="The last step; from there, follow a live trace"),
    Binding("colon", "jump", show=False, tooltip="Go to a step by its number"),
    Binding("space", "play", show=False, tooltip="Play or pause"),
    Binding("tab", "next_pane(1)", show=False, tooltip="The next pane; 1 to 5 choose one"),
    Binding("shift+tab", "next_pane(-1)", show=False, tooltip="The previous pane"),
    *(Binding(str(key), f"pane('{pane}')", show=False) for key, pane in enumerate(PANES, 1)),
    Binding("slash", "search", "Search", tooltip="Search this step and the whole run"),
    Binding(
        "b", "blame", "Blame", tooltip="Blame: follow the chosen section, hit or constraint through the run"
    ),
    Binding("w", "why", "Why", tooltip="Find the cause of this step's reply. Asks before it calls the model"),
    Binding(
        "a", "accept", show=False, tooltip="In Health, accept the chosen error or warning, with a reason"
    ),
    Binding("p", "pin", show=False, tooltip="Pin this step, to see other steps' changes from it"),
    Binding("percent_sign", "shares", show=False, tooltip="The curve in tokens, or in shares"),
    Binding("z", "zoom", show=False, tooltip="Hide or show the curve"),
    Binding("escape", "return", "Return", tooltip="From evidence or a hit, return to its row"),
    Binding("escape", "end_search", "Clear"),
]
