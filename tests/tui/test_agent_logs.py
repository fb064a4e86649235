import asyncio

from importers.rebuilt import LOGS, records_in, saved
from viewing import act, until

from ctxtrace.traces.agent_logs import find_agent_logs
from ctxtrace.traces.watch import TraceWatcher
from ctxtrace.tui.agent_logs import AgentLogs
from ctxtrace.tui.app import Viewer
from ctxtrace.tui.trace_list.screen import TraceList


def test_a_log_is_offered_opened_and_followed_until_there_is_a_trace(home, traces):
    events = records_in(LOGS / "copilot-cli/events.jsonl")
    log = saved(events[:5], home / ".copilot/session-state/1/events.jsonl")
    saved(records_in(LOGS / "kimi-code/wire.jsonl"), home / ".kimi-code/sessions/p/1/agents/main/wire.jsonl")

    async def drive():
        viewer = Viewer(TraceList([]), TraceWatcher(None), AgentLogs(find_agent_logs()))
        async with viewer.run_test(size=(100, 24)) as pilot:
            assert "菜单里有几道菜" in await until(pilot, "2 logs")
            viewer.screen.action_set_filter("backup")
            assert "菜单" not in await until(pilot, "1 of 2 logs")
            await act(pilot, "enter")
            await until(pilot, "backup-photos")
            saved(events, log)
            await until(pilot, "step 3 of 3")
            await act(pilot, "escape")
            await until(pilot, "first request")
            saved([{"role": "user", "content": "Hi"}], traces / "mine.jsonl")
            assert "mine" in await until(pilot, "1 trace")

    asyncio.run(drive())
