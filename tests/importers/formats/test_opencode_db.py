import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from importers.rebuilt import LOGS, records_in
from support import command

import ctxtrace
from ctxtrace.traces.watch import TraceWatcher

EXPORT = LOGS / "opencode/ses_cart.json"
SCHEMA = """PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
    CREATE TABLE session (id, parent_id, directory, version, time_created, time_updated);
    CREATE TABLE message (id, session_id, time_created, data);
    CREATE TABLE part (id, message_id, session_id, data);"""


def add_session(database, id, parent=None, length=None):
    """Stores the first messages of the exported session under this id."""
    database.execute(
        "INSERT INTO session VALUES (?, ?, '/shop', '1.2.0', ?, 1e12)", [id, parent, bool(parent)]
    )
    for message in records_in(EXPORT)[0]["messages"][:length]:
        text = json.dumps(message["info"]).replace("msg_", id)
        info = json.loads(text)
        database.execute(
            "INSERT INTO message VALUES (?, ?, ?, ?)", [info["id"], id, info["time"]["created"], text]
        )
        for number, part in enumerate(message["parts"]):
            database.execute(
                "INSERT INTO part VALUES (?, ?, ?, ?)", [number, info["id"], id, json.dumps(part)]
            )
    database.commit()


@pytest.fixture
def database():
    """An open database, as while OpenCode runs."""
    Path("opencode").mkdir()
    with closing(sqlite3.connect("opencode/opencode.db")) as connection:
        connection.executescript(SCHEMA)
        add_session(connection, "ses_cart")
        yield connection


def test_a_session_opens_as_its_export_does_and_no_file_is_made(database):
    database.close()
    stored, exported = ctxtrace.load("opencode/opencode.db/ses_cart"), ctxtrace.load(EXPORT)
    assert [step.fingerprint for step in stored.steps] == [step.fingerprint for step in exported.steps]
    assert [path.name for path in Path("opencode").iterdir()] == ["opencode.db"]


def test_each_session_is_a_trace_and_a_subagent_is_a_lane(database):
    add_session(database, "ses_other", length=2)
    add_session(database, "ses_child", "ses_other", length=2)
    assert {trace.id for trace in ctxtrace.load_all("opencode")} == {"ses_cart", "ses_other"}
    assert [step.lane for step in ctxtrace.load("opencode/opencode.db/ses_other").steps] == [
        "main",
        "agent-s_child",
    ]


def test_the_viewer_follows_a_session(database):
    watcher = TraceWatcher("opencode/opencode.db/ses_cart")
    add_session(database, "ses_child", "ses_cart", length=2)
    assert (watcher.refresh(), len(watcher.runs[0].calls)) == (True, 5)


def test_list_shows_each_session_with_its_project_and_request(database, monkeypatch):
    add_session(database, "ses_child", "ses_cart", length=2)
    monkeypatch.setenv("XDG_DATA_HOME", str(Path.cwd()))
    listed = command("list", "--agents").out
    assert [listed.count(text) for text in ("shop", "Why is the cart", "ses_cart", "ses_child")] == [
        1,
        1,
        1,
        0,
    ]


def test_a_wrong_id_a_damaged_row_and_a_damaged_file_are_named(database):
    assert "has no session ses_gone" in command("tokens", "opencode/opencode.db/ses_gone").err
    database.executescript("UPDATE part SET data = '{' WHERE message_id = 'ses_cart5'")
    assert "skipped 1 of its records" in command("tokens", "opencode/opencode.db").err
    Path("opencode-old.db").write_bytes(b"SQLite format 3\0" + b"\xff" * 200)
    assert "cannot be read as OpenCode's database" in command("tokens", "opencode-old.db").err
