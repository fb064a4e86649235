from support import command

import ctxtrace
from ctxtrace.client.variants import Original
from ctxtrace.demo import recorded_demo, script, server


def test_the_real_checks_and_diff_find_the_bad_releases_four_faults():
    with recorded_demo() as (good, bad):
        assert ctxtrace.check(good).findings == []
        assert [(found.rule, found.severity, found.step) for found in ctxtrace.check(bad).findings] == [
            ("constraints-intact", "error", 10),
            ("residue", "warning", 3),
            ("failure-noise", "warning", 8),
        ]
        changes = ctxtrace.diff(good.steps[9], bad.steps[9]).changes
    assert {(change.kind, change.source) for change in changes} == {
        ("edited", "summary"),
        ("moved", "retrieval"),
    }


def test_the_two_releases_line_up_step_by_step():
    with recorded_demo() as (good, bad):
        (pair,) = ctxtrace.diff(good, bad).pairs
    assert [(old.number, new.number) for old, new in pair.steps] == [(n, n) for n in range(1, 12)]
    assert list(good.lanes) == list(bad.lanes) == ["main"]


def test_the_tour_ignores_the_users_settings_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXTRACE_DISABLE", "perhaps")
    done = command("demo")
    assert (done.status, done.err, list(tmp_path.iterdir())) == (0, "", [])
    assert "$ ctxtrace check bad-release" in done.out
    assert "7,800 euros" in done.out


def test_the_tour_ends_with_the_lost_limit_and_uses_no_key_address_or_proxy(monkeypatch):
    headers, answer = [], server._Handler.do_POST
    monkeypatch.setattr(server._Handler, "do_POST", lambda self: (headers.append(self.headers), answer(self)))
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "HTTP_PROXY", "ALL_PROXY", "SSL_CERT_FILE"):
        monkeypatch.setenv(name, "unusable://密")
    why = command("demo").out.partition("$ ctxtrace why bad-release@10")[2]
    assert "Found the cause:" in why and "missing  summary" in why and "moved" not in why
    assert 'constraints=["The total must stay under 5,000 euros."]' in why
    assert f"{len(headers)} calls\n" in why and not any("authorization" in each for each in headers)


def test_the_tour_goes_on_where_no_server_may_run(monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(server._Server, "server_bind", refuse)
    done = command("demo")
    assert done.status == 0 and "1 error, 2 warnings" in done.out and "`why`, is left out" in done.out


def test_the_served_script_repeats_each_recorded_reply_and_needs_its_request_and_tool():
    def gist(step, without=None):
        original = Original(step)
        parts = [part for part in original.parts if not (without and without in part.text)]
        reply = script.reply_to(original.request(parts))
        return reply.get("content") or reply["tool_calls"][0]["function"]["arguments"]

    with recorded_demo() as (good, bad):
        for step in (*good.steps, *bad.steps):
            assert gist(step) == step.answer.blocks[0].text
        assert "Atlantico" in gist(good.steps[9], without="5,000")
        assert gist(good.steps[9], without="Book a venue") == "I have no tool for that."
        assert gist(good.steps[9], without="Confirm the best") == "What would you like me to arrange?"


def test_keep_saves_both_traces(tmp_path):
    command("demo", "--keep", "kept")
    assert [trace.id for trace in ctxtrace.load_all(tmp_path / "kept")] == ["good-release", "bad-release"]
