import asyncio
import random
import shutil
from datetime import datetime, timedelta
from types import SimpleNamespace

import openai
import pytest
import vcr
from support import ROOT

import ctxtrace

EXAMPLE = ROOT / "examples" / "rag"
BASELINE = EXAMPLE / "__contexts__" / "test_app" / "test_return_question.json"

pytestmark = pytest.mark.usefixtures("replaying")


@pytest.fixture
def replaying(monkeypatch):
    for name in ("RECORD", "OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def copy(pytester):
    return shutil.copytree(
        EXAMPLE, pytester.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
    )


def test_it_passes_until_retrieval_is_put_ahead_of_history(inner_pytest, copy):
    inner_pytest().assert_outcomes(passed=1)
    app = copy / "app.py"
    app.write_text(app.read_text().replace("*history, retrieval", "retrieval, *history") + "\n")
    done = inner_pytest()
    done.assert_outcomes(failed=1)
    told = ["1 change: 1 moved", "moved   retrieval  help page  now before history"]
    done.stdout.fnmatch_lines(told)
    assert all(line in (ROOT / "docs" / "baselines.md").read_text("utf-8") for line in told)


def test_20_repeats_with_calls_in_any_order_fresh_ids_and_a_clock_give_no_difference(monkeypatch, traces):
    monkeypatch.syspath_prepend(EXAMPLE)
    import app
    import test_app

    chance, ask = random.Random(7), app.ask

    async def jittered(*arguments):
        for _ in range(chance.choice([0, 3])):
            await asyncio.sleep(0.01)
        return await ask(*arguments)

    clock = SimpleNamespace(now=lambda: datetime(2026, 1, 1) + timedelta(seconds=chance.randrange(10**8)))
    monkeypatch.setattr(app, "ask", jittered)
    monkeypatch.setattr(app, "datetime", clock)
    recorder = vcr.VCR(record_mode="none")
    recorder.register_matcher("model", test_app.same_model)
    for _ in range(20):
        with recorder.use_cassette(EXAMPLE / "cassette.yaml", match_on=["model"]):
            client = openai.AsyncOpenAI(base_url="http://127.0.0.1/v1", api_key="none")
            asyncio.run(app.handle(client, test_app.HISTORY, "Can I return the unopened tins?"))
    runs = ctxtrace.load_all(traces)
    assert len({run.id for run in runs}) == 20
    assert {run.steps[0].model for run in runs} == {"gpt-4.1", "gpt-4.1-nano"}
    assert [change for run in runs for change in ctxtrace.diff(BASELINE, run).changes] == []
    assert not any(ctxtrace.diff(BASELINE, run, exact=True).identical for run in runs)
