import json

from rich.cells import cell_len
from support import assistant, command, system, user

import ctxtrace
from ctxtrace.workflows import check


def chat(id, prompt="You answer for the kettle shop.", request="Where is my order?"):
    ctxtrace.dump_context(id, {"model": "gpt-4o", "messages": [system(prompt), user(request)]})


def test_a_shared_finding_is_shown_once_and_healthy_traces_are_counted(traces, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for number in range(3):
        chat(f"good-{number}")
        chat(f"bad-{number}", "You answer for the kettle shop. The customer is {customer_name}.")
    done = command("check", traces, "--fail-on", "warning")
    lines = done.out.splitlines()
    assert done.status == 1 and len(lines) <= 20 and max(map(cell_len, lines)) <= 80
    assert "! warn    placeholder          3 warn, 3 pass" in lines
    assert done.out.count("was left unfilled") == 1 and "  in 3 traces, worst bad-2@1" in lines
    assert "good-" not in done.out and "3 with an error or a warning, 3 with neither." in lines
    assert "good-1" in command("check", traces, "--explain").out
    assert len(json.loads(command("check", traces, "--format", "json").out)["traces"]) == 6


def test_the_report_stays_short_when_each_trace_has_a_finding_of_its_own(traces):
    for number in range(13):
        messages = [system("You book trips."), user("Book a trip."), assistant("Where to?"), user("Oslo.")]
        ctxtrace.dump_context(f"trip-{number}", messages, constraints=[f"Never spend over ${number + 1}00."])
    report = command("check", traces, "--select", "constraints-intact").out
    assert report.count("only in trip-") == 10
    assert "… and 3 more of constraints-intact, in 3 traces." in report


def test_dividing_the_work_changes_nothing_and_hides_no_leak_between_traces(traces, monkeypatch):
    def report():
        return json.loads(command("check", traces, "--format", "json").out)

    for number in range(4):
        chat(f"bad-{number}", "The customer is {customer_name}.")
    whole = report()
    monkeypatch.setattr(check, "_RUNS_PER_JOB", 1)
    assert report() == whole
    request = user("Please send the kettle to 14 Mill Lane, Leeds, and bill the card that ends in 4417.")
    reply = assistant("The kettle will go to 14 Mill Lane, Leeds, on Friday.")
    ctxtrace.dump_context("ann", {"model": "gpt-4o", "user": "ann", "messages": [request]}, response=reply)
    ctxtrace.dump_context("bo", {"model": "gpt-4o", "user": "bo", "messages": [request, reply, user("Hi?")]})
    assert report()["traces"][-1]["verdicts"]["residue"] == "warn"
