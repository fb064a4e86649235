"""An HTTP exchange is recorded under the scope that it is given, with no hook and no wrapper."""

import json

from stored import requests_by_trace, run_in
from support import assistant, user

from ctxtrace import dump_context, settings
from ctxtrace.providers.endpoints import endpoint_at
from ctxtrace.record import exchange
from ctxtrace.record.scope import Scope

REQUEST = {"model": "m", "messages": [user("Hello")]}
REPLY = {"choices": [{"message": assistant("Hi")}]}


def begin(scope):
    return exchange.begin(scope, endpoint_at("/v1/chat/completions"), json.dumps(REQUEST).encode())


def test_a_scope_made_by_hand_records_outside_any_wrapper(traces, recwarn):
    scope = Scope("from-a-header", settings.current())
    begin(scope).answered(200, json.dumps(REPLY).encode())
    (call,) = run_in(scope.path).calls
    assert (call.outcome.status, call.outcome.response) == (200, REPLY)
    assert (requests_by_trace(traces), list(recwarn)) == ({"from-a-header": [REQUEST]}, [])


def test_the_given_scope_beats_an_open_wrapper(traces):
    with dump_context("wrapper"):
        dump_context(parts="dumped")
        begin(Scope("given", settings.current())).answered(500, b"{}")
    assert requests_by_trace(traces) == {"wrapper": ["dumped"], "given": [REQUEST]}


def test_a_scope_without_settings_records_nothing(traces, recwarn):
    assert (begin(Scope("off", None)), traces.exists(), list(recwarn)) == (None, False, [])
