import compileall
import gc
import importlib
import os
import pkgutil
import sys
from collections import ChainMap
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import certifi
import pytest
from hypothesis import settings

import ctxtrace.settings
from ctxtrace import folders, warn
from ctxtrace.checks.own import functions, plugins

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("quick")

# With the SDKs loaded there are millions of objects, and frequent collections would slow every test.
gc.set_threshold(50_000)

_CORPUS = os.environ.get("CTXTRACE_CORPUS") and Path(os.environ["CTXTRACE_CORPUS"]).resolve()


def pytest_sessionstart():
    """Compiles the package once. Where Python writes no bytecode, each child process would compile it again."""
    compileall.compile_dir(Path(ctxtrace.__file__).parent, quiet=2)


def pytest_collection_finish():
    """Hides the imported SDKs from the collector, or each `gc.collect()` in a test would take seconds."""
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _one_certificate(tmp_path_factory):
    """No test needs TLS, and each HTTP client would spend 50 ms on loading the usual certificates."""
    path, end = tmp_path_factory.mktemp("tls") / "one.pem", "-----END CERTIFICATE-----\n"
    path.write_text(certifi.contents().partition(end)[0] + end, "ascii")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"):
            patch.setenv(name, str(path))
        yield


@pytest.fixture
def tmp_path(request, tmp_path_factory):
    """A new folder. pytest's own fixture also replaces a symbolic link, which can take longer than a test."""
    return Path(mkdtemp(prefix=f"{request.node.originalname[:24]}-", dir=tmp_path_factory.getbasetemp()))


@pytest.fixture(autouse=True)
def traces(tmp_path, monkeypatch):
    """Each test has a working directory and a trace folder of its own, and default settings."""
    for name in [name for name in os.environ if name.startswith("CTXTRACE_") and name != "CTXTRACE_LINEAGE"]:
        del os.environ[name]
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ctxtrace.settings, "_chosen", ChainMap())
    monkeypatch.setattr(ctxtrace.settings.children, "_from_parent", None)
    monkeypatch.setattr(folders.started, "paths", [])
    monkeypatch.setattr(folders.private, "paths", [])
    monkeypatch.setattr(functions, "_definitions", [])
    monkeypatch.setattr(plugins, "_loaded", [])
    monkeypatch.setattr(warn, "_warned", set())
    ctxtrace.configure()
    return tmp_path / ".ctxtrace"


@pytest.fixture(scope="session")
def _whole_package():
    """pytester forgets the modules that its test imports, and a second copy of one would have other classes."""
    for module in pkgutil.walk_packages(ctxtrace.__path__, "ctxtrace."):
        if not module.name.endswith(("__main__", "sitecustomize", "_ctxtrace_watch")):
            importlib.import_module(module.name)
    for name in ("tiktoken", "genai_prices.data_snapshot"):
        importlib.import_module(name)


@pytest.fixture
def inner_pytest(_whole_package, pytester, monkeypatch):
    """Runs pytest with our plugin alone. It runs in this process, which saves a second or two."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    for name in ("app", "test_app"):  # another test's modules of these names
        monkeypatch.delitem(sys.modules, name, raising=False)

    return partial(pytester.runpytest_inprocess, "-p", "ctxtrace.pytest_plugin")


@pytest.fixture
def corpus():
    """A folder of real exchanges and logs, which is not part of this repository."""
    return _CORPUS or pytest.skip("CTXTRACE_CORPUS is not set")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home folder, with no variable set that would move a coding agent's logs out of it."""
    movers = (
        "CLAUDE_",
        "CODEX_",
        "COPILOT_",
        "VSCODE_",
        "KIMI_",
        "GEMINI_",
        "QWEN_",
        "OPEN",
        "CLINE_",
        "PI_",
    )
    for name in [name for name in os.environ if name.startswith((*movers, "XDG_", "APPDATA"))]:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return tmp_path / "home"
