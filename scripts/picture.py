"""Draw the README's picture from the real terminal UI: python scripts/picture.py"""

import asyncio
import re
from pathlib import Path

from ctxtrace.demo import recorded_demo
from ctxtrace.tui.app import Viewer
from ctxtrace.tui.trace_list.screen import TraceList


async def picture() -> str:
    """An SVG of the bad demo run's Health pane, at the step that lost the budget."""
    with recorded_demo() as (_, bad):
        app = Viewer(TraceList([bad.run]))
        async with app.run_test(size=(112, 32)) as pilot:
            await app.workers.wait_for_complete()
            await pilot.press("n", "n", "n")
            await pilot.wait_for_scheduled_animations()
            svg = app.export_screenshot(title="ctxtrace demo", simplify=True)
    return re.sub(r"(?s)@font-face \{.*?\}\s*", "", svg)  # without web fonts, the picture loads nothing


if __name__ == "__main__":
    path = Path(__file__).parent.parent / "docs" / "replay.svg"
    path.write_text(asyncio.run(picture()), encoding="utf-8")
