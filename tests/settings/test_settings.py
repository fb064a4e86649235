import os
import re
from pathlib import Path

import pytest
from support import command

from ctxtrace import CtxtraceError, configure, dump_context
from ctxtrace.settings import Settings, current, defaults


def test_without_settings(tmp_path):
    assert current() == Settings(tmp_path / ".ctxtrace", disable=False, volatile=())


def test_configure_beats_the_environment_which_beats_the_files(tmp_path, monkeypatch):
    Path("pyproject.toml").write_text('[tool.ctxtrace]\ndir = "pyproject"')
    Path("ctxtrace.toml").write_text('dir = "file"\nvolatile = ["req-\\\\d+"]')
    assert current().dir == tmp_path / "file"
    monkeypatch.setenv("CTXTRACE_DIR", "variable")
    assert current().dir == tmp_path / "variable"
    configure(dir="call")
    assert current() == Settings(tmp_path / "call", volatile=(re.compile(r"req-\d+"),))
    configure(dir=None)
    assert current().dir == tmp_path / "variable"


def test_the_nearest_file_with_settings_holds_and_its_dir_is_relative_to_it(tmp_path, monkeypatch):
    Path("pyproject.toml").write_bytes('\ufeff[tool.ctxtrace]\r\ndir = "轨迹"\r\n'.encode())
    Path("app").mkdir()
    Path("app/pyproject.toml").write_text('[project]\ndependencies = ["ctxtrace"]')
    monkeypatch.chdir("app")
    assert current().dir == tmp_path / "轨迹"


@pytest.mark.parametrize(
    ("text", "off"), [("1", True), (" True", True), ("0", False), ("no", False), ("", False)]
)
def test_disable(text, off, monkeypatch):
    monkeypatch.setenv("CTXTRACE_DISABLE", text)
    assert current().disable is off


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"dir = ", "cannot be read as TOML"),
        ('dir = "轨迹"'.encode("gbk"), "is not UTF-8 or UTF-16 text: .* byte 0xb9 in position 7"),
        (b"dir = 3", "dir must be a folder's path, not 3"),
        (b"disabel = true", "no setting 'disabel'. Did you mean 'disable'"),
        (b"colour = 1", "The settings are dir, disable"),
        (b'disable = "maybe"', "must be true or false"),
        (b'volatile = ["("]', "regular expressions"),
        (b'volatile = ["x*"]', "none matching empty text"),
        (b"volatile = 3", "regular expressions"),
        (b'redact = ["("]', "regular expressions"),
        (b"sample = 10", "a number from 0 to 1"),
        (b"sample = nan", "a number from 0 to 1"),
        (b"max_bytes = 0", "bytes above 0"),
        (b"max_bytes = inf", "bytes above 0"),
        (b"max_bytes = true", "bytes above 0"),
        (b"models = 3", "a table for each quoted model name"),
        (b"[models.gpt-4.1]\ninput = 2", "quoted model name"),
        (b"[models.ours]\nprice = 2", "numbers for window, input, output, cache_read, cache_write"),
        (b"[models.ours]\ninput = -1", "models must be"),
        (b"[models.ours]\noutput = nan", "models must be"),
        (b"[models.ours]\nwindow = 0", "models must be"),
    ],
)
def test_a_bad_file_is_named_in_one_line(text, cause):
    Path("ctxtrace.toml").write_bytes(text)
    with pytest.raises(CtxtraceError, match=rf"^.*ctxtrace\.toml.*{cause}.*\Z"):
        current()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-8-sig"])
def test_a_file_saved_by_powershell_opens(encoding, tmp_path):
    Path("ctxtrace.toml").write_bytes('dir = "轨迹"\r\ncontent = false\r\n'.encode(encoding))
    assert current() == Settings(tmp_path / "轨迹", content=False)


def test_models_are_named_in_any_case():
    Path("ctxtrace.toml").write_text('[models."Qwen-3.5"]\nWindow = 32_000\ncache-read = 0.1')
    assert current().models == {"qwen-3.5": {"window": 32_000, "cache_read": 0.1}}


NEAR_MISSES = {
    "DISABLE": "DISABLED DISBALE DIABLE DISABLE_RECORDING ENABLE ENABLED OFF NO_RECORD _DISABLE disable",
    "CONTENT": "CONTENTS NO_CONTENT NOCONTENT CONTNET CONTEXT CAPTURE_CONTENT STORE_CONTNET Content",
    "REDACT": "REDACTS REDACT_PATTERNS REDCAT REDCAT_PATTERNS REDACTION REDACTED MASK",
    "SAMPLE": "SAMPLE_RATE SAMPLERATE SAMPLING SAMPLING_RATE SMAPLE SAMPEL TRACES_SAMPLER",
}


@pytest.mark.parametrize(
    ("variable", "meant"),
    [(f"CTXTRACE_{name}", meant) for meant, names in NEAR_MISSES.items() for name in names.split() if name.isupper() or os.name == "posix"]
    + [("ctxtrace_disabled", "DISABLE"), ("CTX_TRACE_CONTENT", "CONTENT"), ("CTXTRACE", "DISABLE")],
)  # fmt: skip
def test_a_near_miss_of_a_privacy_variable_stops_recording(variable, meant, monkeypatch, traces):
    current()
    monkeypatch.setenv(variable, "0")
    with pytest.warns(RuntimeWarning, match=f"(?i){variable}: .* Did you mean 'CTXTRACE_{meant}'") as warned:
        assert dump_context("t", "a") == dump_context("t", "b") == (None, None)
    assert (len(warned), traces.exists()) == (1, False)


@pytest.mark.parametrize("name", ["DIRS", "MAXBYTES", "CONTEXT_WINDOW", "EXAMPLE", "RECORD_DIR", "TABLE", "CONSTRAINT", "SERVICE_HOST", "CONNECT"])  # fmt: skip
def test_another_unknown_variable_warns_once_and_recording_goes_on(name, monkeypatch):
    monkeypatch.setenv(f"CTXTRACE_{name}", "1")
    with pytest.warns(RuntimeWarning, match=f"CTXTRACE_{name} is not a setting") as warned:
        assert dump_context("t", "a").path
        configure(sample=1)
        assert dump_context("t", "b").path
    assert len(warned) == 1


def test_our_own_variables_and_empty_ones_are_quiet(monkeypatch, recwarn):
    for name, text in {"CORPUS": "x", "RUN": "x", "DISABLED": ""}.items():
        monkeypatch.setenv(f"CTXTRACE_{name}", text)
    assert dump_context("t", "a").path
    assert list(recwarn) == []


@pytest.mark.parametrize(
    ("variable", "status", "message"),
    [
        ("CTXTRACE_DISABLED", 2, "CTXTRACE_DISABLED: there is no such setting. Did you mean 'CTXTRACE_DISABLE'?"),
        ("CTXTRACE_DIRS", 0, "CTXTRACE_DIRS is not a setting, and is ignored. Did you mean 'dir'?"),
    ],
)  # fmt: skip
def test_a_command_names_an_unknown_variable(variable, status, message, monkeypatch):
    monkeypatch.setenv(variable, "1")
    done = command("rules")
    assert (done.status, done.err) == (status, f"ctxtrace: {message}\n")


def test_a_bad_variable_or_argument_is_named(monkeypatch):
    with pytest.raises(CtxtraceError, match=r"configure\(\): there is no setting 'folder'"):
        configure(disable=True, folder="x")
    assert not current().disable
    monkeypatch.setenv("CTXTRACE_DISABLE", "maybe")
    with pytest.raises(CtxtraceError, match="CTXTRACE_DISABLE: disable must be true or false"):
        current()


def test_defaults_set_aside_even_bad_settings(tmp_path, monkeypatch):
    configure(disable=True)
    Path("ctxtrace.toml").write_text("not TOML")
    monkeypatch.setenv("CTXTRACE_VOLATILE", "(")
    with defaults(Path("~demo")):
        assert current() == Settings(tmp_path / "~demo")
    Path("ctxtrace.toml").unlink()
    monkeypatch.delenv("CTXTRACE_VOLATILE")
    assert current() == Settings(tmp_path / ".ctxtrace", disable=True)
