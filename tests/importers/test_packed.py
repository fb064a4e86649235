import json
from pathlib import Path

import pytest
from support import ROOT, command

from ctxtrace import load
from ctxtrace.values.compression import zstd

ROLLOUT = ROOT / "fixtures/logs/codex/rollout-slow-build.jsonl"
PACKED = zstd.compress(ROLLOUT.read_bytes())


def saved(data):
    path = Path("sessions/rollout-1.jsonl.zst")
    path.parent.mkdir()
    path.write_bytes(data)
    return path


def test_a_rollout_in_zstandard_reads_as_the_plain_one():
    packed, plain = load(saved(PACKED)), load(ROLLOUT)
    assert [step.fingerprint for step in packed.steps] == [step.fingerprint for step in plain.steps] != []


def test_it_is_listed_with_its_first_request(monkeypatch, tmp_path):
    saved(PACKED)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    logs = json.loads(command("list", "--agents", "--format", "json").out)["logs"]
    assert [bool(log["first_request"]) for log in logs if log["file"].endswith(".zst")] == [True]


@pytest.mark.parametrize("data", [PACKED[:6], PACKED[:4] + b"not a frame"], ids=["cut", "damaged"])
def test_a_damaged_one_is_named(data):
    done = command("tokens", saved(data).parent)
    assert done.status == 2 and "is damaged Zstandard" in done.err
