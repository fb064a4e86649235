import pytest
from rich.text import Text

from ctxtrace.report.why import _quoted


@pytest.mark.parametrize(("text", "shown"), [("Be kind.", '"Be kind."'), ('"tier": "VIP"', '"tier": "VIP"')])
def test_a_cause_is_quoted_once(text, shown):
    assert [line.plain for line in _quoted(Text(), text, 80)] == [shown]
