import asyncio
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from fake_provider import Provider
from support import ROOT, command, recorded

import ctxtrace

PAGES = {
    path.name: path for path in (*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").glob("*.md")))
}
EXAMPLE = re.compile(r"(?s)```(python|sh)\n(.*?)```")
# The examples of these pages run with the tests of the store and of the clients, which look at what they give.
TESTED_ELSEWHERE = {"trace-format.md", "recipes.md"}
WITH_EXAMPLES = [
    name
    for name, path in PAGES.items()
    if name not in TESTED_ELSEWHERE and EXAMPLE.search(path.read_text("utf-8"))
]


def run_line(line):
    """An example's exit status and errors. A plain command runs in this process, which saves a second."""
    line = line.removesuffix(" > /dev/null")
    words = shlex.split(line, comments=True)
    if words[:1] != ["ctxtrace"] or words[1] == "run" or re.search(r"[|<>&$*;]", line):
        done = subprocess.run(line, shell=True, capture_output=True, encoding="utf-8")
        return done.returncode, done.stderr
    done = command(*words[1:])
    return done.status, done.err


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_run_in_order(page, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    names = {"__name__": "example"}
    with Provider().serving() as url:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
        for language, code in EXAMPLE.findall(PAGES[page].read_text("utf-8")):
            if language == "python":
                exec(code, names)
            for line in code.splitlines() if language == "sh" else ():
                allowed = (0, 1) if "exits 1 if" in line else (int("exits 1" in line),)
                status, errors = run_line(line)
                assert status in allowed, line + errors
                assert "Traceback" not in errors


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere_and_generated_parts_are_fresh(page):
    text = PAGES[page].read_text("utf-8")
    assert [
        link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (PAGES[page].parent / link).exists()
    ] == []
    assert runpy.run_path(str(ROOT / "scripts" / "docs.py"))["refreshed"](text) == text


def test_the_picture_script_draws_the_lost_constraint():
    svg = asyncio.run(runpy.run_path(str(ROOT / "scripts" / "picture.py"))["picture"]())
    assert "5,000" in svg
    assert "url(" not in svg.replace("url(#", "")


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflow_passes_actionlint():
    (workflow,) = re.findall(r"(?s)```yaml\n(.*?)```", PAGES["ci.md"].read_text("utf-8"))
    done = subprocess.run(["actionlint", "-"], input=workflow, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stdout) == (0, "")


def test_the_checks_settings_on_the_page_are_accepted():
    (settings,) = re.findall(r"(?s)```toml\n(.*?)```", PAGES["checks.md"].read_text("utf-8"))
    Path("ctxtrace.toml").write_text(settings, encoding="utf-8")
    health = ctxtrace.check(recorded({"retrieve": ["Tea is sold out."], "system": "You sell tea."}))
    assert health.verdicts["source-order"] == health.verdicts["constraints-intact"] == "fail"
