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
