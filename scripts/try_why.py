"""Measures `ctxtrace why` on a real model: python scripts/try_why.py http://127.0.0.1:8080/v1 SET

Each context in try_why.toml has a planted cause, or none. It is first screened by sampling the model with and
without that cause. Then `why` runs on it, and so does leave-one-out with the same number of calls. The server
must speak OpenAI's chat format, and gets a dummy key. Replies are cut short, so it must also start them:

    llama-server -m MODEL.gguf -np 1 --chat-template-file scripts/try_why.jinja --skip-chat-parsing
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from urllib.request import Request, urlopen

from ctxtrace import configure, dump_context
from ctxtrace.client.variants import Original
from ctxtrace.model import Json
from ctxtrace.traces.load import one_step
from ctxtrace.workflows.why.differences import template_between
from ctxtrace.workflows.why.suspects import template_of

CONTEXTS = Path(__file__).with_suffix(".toml")
PARAMETERS = {"temperature": 0.7, "max_tokens": 5, "stop": [".", '"']}
SCREENING_CALLS = 8
LEAST_HITS = 3
"""Of the screening calls, with the cause. At most half as many may show the behaviour without it."""
MARK = re.compile(r"(\[\[|\{\{)([^|\]}]*)\|?([^\]}]*)(?:\]\]|\}\})")


@dataclass
class Case:
    """A marked context, and the pattern of the behaviour that it gives."""

    name: str
    says: str
    context: str

    @property
    def planted(self) -> list[str]:
        """The causes, as `why` should quote them."""
        return [now or was for bracket, now, was in MARK.findall(self.context) if bracket == "[["]

    @property
    def has_good_context(self) -> bool:
        return "|" in self.context

    def request(self, model: str, good: bool = False) -> Json:
        """The request with its causes. The `good` one has every mark undone."""
        text = MARK.sub(r"\3" if good else r"\2", self.context.strip())
        turns = (turn.split(": ", 1) for turn in re.split(r"\n(?! )", text))
        messages = [
            {"role": role, "content": "\n".join(" ".join(line.split()) for line in content.splitlines())}
            for role, content in turns
        ]
        return {"model": model, "messages": messages, **PARAMETERS}

    def shown_in(self, response: Json) -> bool:
        return bool(re.search(self.says, response["choices"][0]["message"]["content"]))


def sample(url: str, request: Json, calls: int) -> list[Json]:
    """The responses to one request. They are made in a row, so that the server's prompt cache serves them."""
    headers = {"content-type": "application/json", "authorization": "Bearer none"}
    responses = []
    for _ in range(calls):
        with urlopen(Request(f"{url}/chat/completions", json.dumps(request).encode(), headers)) as response:
            responses.append(json.load(response))
    return responses


def screen(case: Case, url: str, model: str) -> bool:
    """Whether the planted cause works on this model. If so, it is recorded with a reply that shows it."""
    bad, good = case.request(model), case.request(model, good=True)
    hits = list(filter(case.shown_in, sample(url, bad, SCREENING_CALLS)))
    left = sum(map(case.shown_in, sample(url, good, SCREENING_CALLS))) if case.planted else 0
    works = len(hits) >= max(LEAST_HITS, 2 * left)
    print(f"{case.name}: {len(hits)} with, {left} without{'' if works else ', screened out'}", flush=True)
    if works:
        dump_context(case.name, bad, response=hits[0])
        dump_context(f"{case.name}-good", good)
    return works


def run_why(case: Case, url: str) -> Json:
    """The command's report."""
    command = [sys.executable, "-m", "ctxtrace", "why", f"{case.name}@1", "--says", case.says]
    if case.has_good_context:
        command += ["--against", f"{case.name}-good@1"]
    command += ["--base-url", url, "--yes", "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def leave_one_out(case: Case, url: str, calls: int) -> list[str]:
    """The suspects whose undoing leaves the lowest rate. All those of `why` share the calls evenly."""
    step = one_step(f"{case.name}@1")
    original = Original(step)
    if case.has_good_context:
        good = one_step(f"{case.name}-good@1")
        template = template_between(good, step, original, Original(good))
    else:
        template = template_of(step, original, None)
    shares = Counter(template.suspects[call % len(template.suspects)] for call in range(calls))
    rates = {
        suspect: mean(map(case.shown_in, sample(url, original.request(template.variant({suspect})), share)))
        for suspect, share in reversed(shares.items())  # from the end, which suits the cache
    }
    lowest = min(rates.values())
    return [] if lowest == 1 else [suspect.text for suspect, rate in rates.items() if rate == lowest]


def grade_why(case: Case, report: Json) -> str:
    named = {cause["text"] for cause in report["causes"]}
    if named - set(case.planted):
        return "wrong"
    if not named:
        return "right" if report["verdict"] == "no-cause" and not case.planted else "no answer"
    is_whole = named == set(case.planted) and (len(named) == 1 or report["relation"] == "any")
    return "right" if is_whole else "partly right"


def grade_leave_one_out(case: Case, lowest: list[str]) -> str:
    """A tie is no answer. If nothing falls at all, that is taken as "no cause"."""
    if not lowest and not case.planted:
        return "right"
    if len(lowest) != 1:
        return "no answer"
    if lowest[0] not in case.planted:
        return "wrong"
    return "right" if len(case.planted) == 1 else "partly right"


def compare(cases: list[Case], url: str) -> None:
    """Prints how both methods do on each case, and then the totals."""
    by_why: Counter[str] = Counter()
    by_leaving_out: Counter[str] = Counter()
    calls = 0
    for case in cases:
        report = run_why(case, url)
        lowest = leave_one_out(case, url, report["calls"])
        ours, theirs = grade_why(case, report), grade_leave_one_out(case, lowest)
        by_why[ours] += 1
        by_leaving_out[theirs] += 1
        calls += report["calls"]
        named = [cause["text"] for cause in report["causes"]]
        print(f"{case.name}: {report['calls']} calls, recorded as {report['trace']}")
        print(f"  why: {ours}, {report['verdict']} {named}\n  leave-one-out: {theirs} {lowest}", flush=True)
    print(f"{len(cases)} contexts, and {calls} calls for each method")
    print(f"why: {dict(by_why)}\nleave-one-out: {dict(by_leaving_out)}")


def main() -> None:
    sets = tomllib.loads(CONTEXTS.read_text("utf-8"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="the server's address, as OpenAI's SDK takes it")
    parser.add_argument("set", choices=sets)
    parser.add_argument("--model", default="SmolLM2-135M-Instruct")
    parser.add_argument("--traces", metavar="FOLDER", help="keep the traces here")
    flags = parser.parse_args()
    url = flags.url.rstrip("/")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(CTXTRACE_DIR=flags.traces or scratch, OPENAI_API_KEY="none")
        configure(dir=flags.traces or scratch)
        cases = [Case(name, **fields) for name, fields in sets[flags.set].items()]
        compare([case for case in cases if screen(case, url, flags.model)], url)


if __name__ == "__main__":
    main()
