import os

import pytest

from ctxtrace.demo import recorded_demo


@pytest.fixture(scope="package")
def demo():
    with recorded_demo() as traces:
        return traces


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    """Make the viewer look for changed files more often."""
    monkeypatch.setattr("ctxtrace.tui.following._POLL_SECONDS", 0.02)


@pytest.fixture(autouse=True)
def no_provider(monkeypatch):
    """Hide the developer's keys and addresses, so that keys pressed at random cannot call a model."""
    for name in [name for name in os.environ if name.endswith(("_API_KEY", "_URL"))]:
        monkeypatch.delenv(name)
