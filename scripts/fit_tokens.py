"""Fit the costs in ctxtrace/tokens/families.toml to what providers billed, and measure the result.

    CTXTRACE_CORPUS=FOLDER python scripts/fit_tokens.py [--write]

The folder holds exchanges/*.jsonl, which are fitted to, and logs/, which are only measured.
It needs numpy and scipy. docs/counting.md has the method.
"""

import csv
import json
import os
import re
import sys
import tempfile
from collections import Counter
from datetime import date
from pathlib import Path

import numpy as np
from scipy.optimize import lsq_linear

import ctxtrace
from ctxtrace.model import Source
from ctxtrace.tokens.families import constants, families, family_of
from ctxtrace.tokens.overhead import Framing, text_terms

DATA = Path(__file__).parent.parent / "ctxtrace/tokens/families.toml"
COSTS = [(name, term) for name, own in constants()["family"].items() for term in own.get("cost", ())]
# What is assumed of a model that no request tells us about: OpenAI's published message format.
ASSUMED = {
    "text": 1,
    "definition": 1,
    "schema_text": 1,
    "preamble": 1,
    "request": 3,
    "message": 4,
    "system": 4,
}
FIXED = {("other", term) for term in ASSUMED}
PER_UNIT = {
    "schema_text",
    "forced_name",
    "nested",
    "text",
    "definition",
    "digit",
    "symbol",
    "capital",
    "newline",
    "name",
    "keyword",
}
PER_REQUEST = {"request", "tools", "chat_tools", "late_tools", "schema", "thinking"}
NOISE = 0.01
"""The relative error of a request that the model describes well."""
LONG = 10_000
GROWTH = 1_000


def column(family, term):
    """Where the cost is that a family uses: its own, or that of the nearest family that it is like."""
    while family and (family, term) not in COSTS:
        family = families()[family].like
    return COSTS.index((family, term)) if family else None


def amounts(step):
    family = family_of(step.model)
    framing, terms = Framing(family), Counter()
    for at, block in enumerate(step.blocks):
        framing.add(block)
        if not (block.opaque or (block.source is Source.REASONING and at < step.reasoning_from)):
            terms.update(text_terms(block, family))
    terms.update(framing.terms(step.parameters))
    row = np.zeros(len(COSTS))
    for term, amount in terms.items():
        if (at := column(family.name, term)) is not None:
            row[at] = amount
    return row


def requests(corpus):
    """Those that a provider's own host billed, and whose whole context is text in the request."""
    lines = [
        line for path in sorted(corpus.glob("exchanges/*.jsonl")) for line in path.read_bytes().splitlines()
    ]
    rows = [
        row for row in map(json.loads, lines) if row["plain"] and row["first_party"] and row["input_tokens"]
    ]
    with tempfile.TemporaryDirectory() as folder:
        ctxtrace.configure(dir=folder)
        for row in rows:
            ctxtrace.dump_context(row["id"], row["request"], model=row["model"])
        steps = {trace.id: trace.steps[0] for trace in ctxtrace.load_all(folder)}
    return rows, [steps[row["id"]] for row in rows]


def fit(table, billed):
    """Relative error under a Cauchy loss, by reweighting. A cost is drawn to the one it overrides."""
    pull, goal = np.eye(len(COSTS)), np.zeros(len(COSTS))
    for at, (family, term) in enumerate(COSTS):
        if (base := column(families()[family].like, term)) is None:
            goal[at] = ASSUMED.get(term, 0)
        else:
            pull[at, base] = -1
        spread = (
            1e-6
            if (family, term) in FIXED
            else 0.5
            if term in PER_UNIT
            else 300
            if term in PER_REQUEST
            else 20
        )
        pull[at], goal[at] = pull[at] / spread, goal[at] / spread
    lowest = [-np.inf if term in ("request", "further") else 0 for _, term in COSTS]
    noise = NOISE * billed + 0.5
    weights = np.ones(len(billed))
    for width in (
        30,
        10,
        5,
        3,
        2,
        *[1] * 10,
    ):  # narrowed by degrees, so that outliers do not choose the start
        scale = weights / noise
        system = np.vstack([table * scale[:, None], pull]), np.concatenate([billed * scale, goal])
        costs = lsq_linear(*system, bounds=(lowest, np.inf), method="bvls").x
        weights = (1 + ((table @ costs - billed) / noise / width) ** 2) ** -0.5
    return costs.round(2)


def write(costs):
    values = iter(costs)
    text = re.sub(r"(?m)^(cost\.\w+ = ).*", lambda line: f"{line[1]}{next(values) + 0:g}", DATA.read_text())
    DATA.write_text(re.sub(r"(?m)^fitted = .*", f"fitted = {date.today()}", text))


def show(title, estimated, billed):
    errors = abs(np.array(estimated) / np.array(billed) - 1)
    median, worst = np.percentile(errors, [50, 95])
    print(f"| {title} | {len(errors)} | {median:.1%} | {worst:.1%} | {np.mean(errors <= 0.1):.0%} |")


def measure_logs(corpus):
    with (corpus / "logs/expected.tsv").open() as listing:
        files = [row["file"] for row in csv.DictReader(listing, delimiter="\t")]
    groups = {}
    for trace in (trace for file in files for trace in ctxtrace.load_all(corpus / "logs" / file)):
        for lane in trace.lanes.values():
            for at, step in enumerate(step for step in lane if step.reply.usage):
                if step.total >= LONG:
                    kind = "later steps" if at else "first steps"
                    kind += ", log lacks prompt or tools" if trace.run.origin.lacks else ", whole context"
                    groups.setdefault(kind, []).append((step.estimated, step.total))
                    before = step.previous.total if at and step.previous.reply.usage else step.total
                    if step.appended and step.total - before >= GROWTH:
                        growth = step.estimated - before, step.total - before
                        groups.setdefault("later steps, the growth alone", []).append(growth)
    for kind, pairs in sorted(groups.items()):
        show(kind, *zip(*pairs, strict=True))


def main():
    corpus = Path(os.environ["CTXTRACE_CORPUS"])
    rows, steps = requests(corpus)
    table, billed = np.array(list(map(amounts, steps))), np.array([row["input_tokens"] for row in rows])
    if "--write" in sys.argv:
        write(fit(table, billed))
        return
    show("As shipped", [step.estimated for step in steps], billed)
    projects, apis = (np.array([row[key].partition("@")[0] for row in rows]) for key in ("origin", "api"))
    unseen = np.zeros(len(rows))
    for project in sorted(set(projects)):
        out = projects == project
        unseen[out] = (table[out] @ fit(table[~out], billed[~out])).round()
        show(f"{project}, left out", unseen[out], billed[out])
    for api in sorted(set(apis)):
        show(f"{api}, left out", unseen[apis == api], billed[apis == api])
    show("All, each project left out in turn", unseen, billed)
    measure_logs(corpus)


if __name__ == "__main__":
    main()
