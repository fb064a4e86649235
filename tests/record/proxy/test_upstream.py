import pytest

from ctxtrace import CtxtraceError
from ctxtrace.record.proxy.upstream import Upstream


@pytest.mark.parametrize(
    ("url", "asked", "target"),
    [
        ("https://api.openai.com/v1/", "/responses/compact", "/v1/responses/compact"),
        ("https://api.openai.com/v1", "/v1/responses", "/v1/responses"),
        ("https://api.anthropic.com", "/v1/messages?beta=true", "/v1/messages?beta=true"),
        ("HTTPS://API.anthropic.com", "/messages", "/v1/messages"),
        ("https://api.anthropic.com", "/api/hello", "/api/hello"),
        ("https://gateway.example", "/chat/completions", "/chat/completions"),
        ("https://gateway.example/v1", "/v1beta/models", "/v1/v1beta/models"),
        (" https://gateway.example/团队 a%2F\r", "/messages", "/%E5%9B%A2%E9%98%9F%20a%2F/messages"),
    ],
)
def test_v1_is_neither_doubled_nor_missing(url, asked, target):
    assert Upstream(url).target(asked) == target


@pytest.mark.parametrize(
    "url",
    [
        "",
        "api.openai.com",
        "ftp://a.example",
        "http://",
        "http://a:b",
        "http://[",
        "http://a..b",
        "https://u:secret@a.example",
        "https://a.example?key=secret",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(CtxtraceError, match="upstream") as refusal:
        Upstream(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "is_used"), [("http://corp.example:3128", True), ("socks5://corp.example", False)]
)
def test_all_proxy_applies_if_it_speaks_http(monkeypatch, url, is_used):
    monkeypatch.setenv("ALL_PROXY", url)
    assert Upstream("https://gateway.example").network_proxy == (url if is_used else None)
