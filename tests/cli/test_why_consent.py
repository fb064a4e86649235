"""What `why` says before it sends."""

import pytest
from support import assistant, command, system, user

from ctxtrace import dump_context


@pytest.mark.parametrize(("pattern", "is_doubted"), [("Full Refund", True), ("(?i)Full Refund", False)])
def test_a_pattern_that_the_recorded_reply_lacks_is_pointed_out(pattern, is_doubted):
    request = {"model": "gpt-4o", "messages": [system("Refund everything."), user("Can I return it?")]}
    dump_context("shop", request, response=assistant("You get a full refund."))
    done = command("why", "shop", "--says", pattern, "--base-url", "http://127.0.0.1:9")
    assert done.status == 2 and "nothing was sent" in done.err
    assert ("The recorded reply is not one that says /Full Refund/." in done.err) == is_doubted
