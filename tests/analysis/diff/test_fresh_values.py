"""Which timestamps and ids a diff looks past, and which are content."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import pytest
from support import assistant, command, recorded, system, tool_turn, user

import ctxtrace

ONE, TWO = "3f2b8c1e-9a4d-4e7b-8c21-5d6e7f8a9b0c", "aaaaaaaa-bbbb-4ccc-addd-eeeeeeeeeeee"
EARLY, LATE = datetime(2026, 3, 1, 9, 15, 2, tzinfo=UTC), datetime(2026, 11, 30, 23, 1, 47, tzinfo=UTC)


def run_at(time, *contexts):
    with patch("time.time", return_value=time.timestamp()):
        return recorded(*contexts)


def prompt(text, time=LATE):
    return run_at(time, [system(text), user("Hello.")])


def passes(before, after):
    """Alike against the first run and against its baseline, which has no times."""
    command("snapshot", before.id, "-o", "baseline.json")
    statuses = {command("diff", first, after.id).status for first in (before.id, "baseline.json")}
    assert len(statuses) == 1
    return statuses == {0}


@pytest.mark.parametrize(
    ("template", "old", "new"),
    [
        ("Refunds are accepted until {}.", "2026-03-01 17:00", "2027-09-30 09:00"),
        ("Refunds are accepted until {}.", "2026-11-30 17:00", "2026-11-30 23:00"),
        ("The deadline is now {}.", "2026-03-01 17:00", "2027-09-30 09:00"),
        ("The current deadline is {}.", "2026-03-01T17:00:00Z", "2027-09-30T09:00:00Z"),
        ("The deadline is now {}.", "2026-03-01", "2027-09-30"),
        ("Never trade after {}.", "16:00:00", "23:59:59"),
        ("Hours: {} to noon.", "08:00:00", "09:00:00"),
        ("The shop closes today {}.", "17:00", "18:00"),
        ("Start time: {}", "2026-05-01 19:30:15", "2026-06-01 20:10:45"),
        ("Time: {}", "2026-05-01 19:30", "2026-06-01 20:00"),
        ("退款截止时间：{}", "2026年3月1日 17:00", "2027年9月30日 09:00"),
        ("今天 {} 关门。", "17:00", "18:00"),
        ('{{"expires_at": {}}}', 1772356502, 1806079719),
        ("Only query tenant {}.", ONE, TWO),
        ("Only use the knowledge base {}.", ONE, TWO),
        ("In this session, use account {}.", ONE, TWO),
        ("租户ID：{}", ONE, TWO),
    ],
)
def test_a_value_that_someone_chose_is_content(template, old, new):
    assert not passes(prompt(template.format(old)), prompt(template.format(new)))


@pytest.mark.parametrize(
    ("template", "old", "new"),
    [
        ("Current time: {}", "2020-03-01 17:00", "2021-09-30 09:00"),
        ("The current date and time in Tokyo is {}.", "2020-03-01 17:00", "2021-09-30 09:00"),
        ("<current_datetime>{}</current_datetime>", "2020-03-01T17:00:00Z", "2021-09-30T09:00:00Z"),
        ("Be brief. It is now {}.", "09:00", "10:30"),
        ("Today's date is {}.", "2020-03-01", "2021-09-30"),
        ("现在是北京时间 {}", "2020-03-01 17:00", "2021-09-30 09:00"),
        ("Timestamp: {}", "2020-03-01 17:02:11", "2021-09-30 09:41:07"),
        ('{{"request_id": "{}"}}', ONE, TWO),
        ("X-Correlation-Id: {}", ONE, TWO),
        ("Write files to /tmp/{}/.", ONE, TWO),
        ("会话ID：{}", ONE, TWO),
    ],
)
def test_a_value_labelled_as_the_clock_or_a_requests_id_is_looked_past(template, old, new):
    assert passes(prompt(template.format(old)), prompt(template.format(new)))


@pytest.mark.parametrize("hours_east", [0, 8, -7, 5.5])
@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y-%m-%d %H:%M",
        "%A, %B %d, %Y at %I:%M %p",
        "%d/%m/%Y %H:%M",
        "%H:%M:%S",
        "%Y年%m月%d日 %H时%M分",
    ],
)
def test_an_unlabelled_value_near_the_calls_time_is_looked_past_in_any_zone(form, hours_east):
    before, after = (
        prompt(f"You help shoppers ({(time + timedelta(hours=hours_east)).strftime(form)}).", time)
        for time in (EARLY, LATE)
    )
    assert passes(before, after)


def test_an_id_that_varies_between_calls_is_looked_past_and_a_list_of_ids_is_not():
    def varying():
        return recorded(*([system(f"You are {uuid4()}."), user(question)] for question in ("One?", "Two?")))

    def listed():
        rules = system(f"- Use store {uuid4()}\n- Use store {uuid4()}")
        return recorded([rules, user("One?")], [rules, user("Two?")])

    def tenants():
        return recorded(*([system(f"Tenant: {uuid4()}."), user(question)] for question in ("One?", "Two?")))

    assert passes(varying(), varying())
    assert not passes(listed(), listed())
    assert not passes(tenants(), tenants())


def test_data_is_looked_past_but_does_not_excuse_the_prompt_that_it_echoes():
    def run(store, order):
        turn = tool_turn("find", {"store": store}, f"Order {order}, due 2026-03-01 17:00")
        return recorded(
            [
                system(f"Use store {store}."),
                user("Go."),
                *turn,
                assistant(f"It is {order}."),
                user(f"Cancel {order}."),
            ]
        )

    assert passes(run(ONE, uuid4()), run(ONE, uuid4()))
    (change,) = ctxtrace.diff(run(ONE, uuid4()), run(TWO, uuid4())).changes
    assert change.source == "system"


def test_a_changed_deadline_beside_a_clock_is_the_only_edit_shown():
    before, after = (
        prompt(f"Now: {time:%F %T}\n\n\nRefund until {deadline} 17:00.", time)
        for time, deadline in ((EARLY, "2026-04-01"), (LATE, "2027-04-01"))
    )
    shown = command("diff", before.id, after.id).out
    assert "+ Refund until 2027-04-01" in shown and "Now:" not in shown and "Looked past 1 value," in shown


@pytest.mark.parametrize("format", ["text", "markdown", "github", "junit"])
def test_every_format_says_how_many_values_were_looked_past(format):
    before, after = (
        prompt(f"Now: {time:%F %T}. Request {uuid4()}. Session {ONE}.") for time in (EARLY, LATE)
    )
    assert "Looked past 2 values" in command("diff", before.id, after.id, "--format", format).out
    assert "Looked past" not in command("diff", before.id, before.id, "--format", format).out
    assert json.loads(command("diff", before.id, after.id, "--format", "json").out)["looked_past"] == 2


def test_a_rewritten_baseline_keeps_only_its_clocks_and_fresh_ids():
    def snapshot(time, id, deadline, question):
        rules = f"Now: {time:%F %T}\nRefund until {deadline} 17:00.\nUse store {id}."
        turn = tool_turn("find", {}, f"Ships {deadline} 08:12:31")
        command("snapshot", run_at(time, [system(rules), user(question), *turn]).id, "-o", "baseline.json")
        return Path("baseline.json").read_text()

    snapshot(EARLY, ONE, "2026-04-01", "Hi.")
    text = snapshot(LATE, TWO, "2027-05-02", "Hello.")
    assert "2026-03-01 09:15:02" in text and TWO in text
    assert ONE not in text and "2026-04-01" not in text
