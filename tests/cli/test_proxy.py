import subprocess
import sys

import httpx2
from fake_provider import Provider
from stored import run_in
from support import command


def test_it_prints_its_address_and_has_written_everything_when_it_is_stopped(traces):
    with Provider().serving() as upstream:
        words = [sys.executable, "-m", "ctxtrace", "proxy", "--upstream", upstream]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as proxy:
            try:
                body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
                url = proxy.stdout.readline().strip() + "/chat/completions"
                httpx2.post(url, json=body, headers={"x-ctxtrace-trace": "chat"}, trust_env=False)
            finally:
                proxy.terminate()
            out, err = proxy.communicate()
    assert (proxy.returncode, out) == (0, "")
    assert err.endswith("recorded chat. Open it with: ctxtrace view chat\n")
    assert [call.outcome.status for call in run_in(traces).calls] == [200]


def test_without_aiohttp_it_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    done = command("proxy", "--upstream", "http://127.0.0.1:1")
    assert done.status == 2 and "pip install" in done.err and "[proxy]" in done.err


def test_a_bad_upstream_is_a_clear_error():
    done = command("proxy", "--upstream", "api.openai.com")
    assert (done.status, done.out) == (2, "") and "must be a URL" in done.err
