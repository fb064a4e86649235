"""The logs of Inspect AI's evaluations. A sample's `events` hold each model call with its input and tools.

A `.json` log is one document, `{"eval": {...}, "samples": [...]}`. A `.eval` log arrives from
`containers.eval_archive` as the same without `samples`, and then a record for each sample.
"""

from collections.abc import Iterator

from ctxtrace.importers.builder import RunBuilder, response_of
from ctxtrace.importers.conversation import Conversation, Turn, is_by_model
from ctxtrace.importers.fields import error_text, first, listed, non_empty
from ctxtrace.importers.formats.inspect_ai.sample import Sample
from ctxtrace.importers.log import Log
from ctxtrace.importers.pool import Pool
from ctxtrace.importers.usage import reads_usage, token_count, uncached_count
from ctxtrace.model import Json, Lack, Options, Origin, Run, Usage

FORMAT = "inspect"
_PARAMETERS = "max_tokens", "temperature", "top_p", "top_k", "seed", "reasoning_effort"
_NAMED_SPANS = "scorer", "agent", "handoff", "subtask", "tool"
"""The types of span whose calls get a lane of that name."""


def recognises(record: Json) -> bool:
    """Whether a record is a log, its header or one sample."""
    match record:
        case {"eval": {"task": _, "model": _, "created": _}}:
            return True
    return _is_sample(record)


def runs(log: Log) -> Iterator[Run]:
    """One run for each sample and epoch."""
    evaluation = None
    for record in log:
        evaluation = first(record, "eval") or evaluation
        for sample in listed(first(record, "samples")) if first(record, "eval") else [record]:
            with log.tolerating():
                yield _run(sample, evaluation, log)


def _is_sample(record: Json) -> bool:
    return isinstance(record, dict) and {"id", "epoch", "target", "messages"} <= record.keys()


def _run(record: Json, evaluation: Json, log: Log) -> Run:
    """A sample's run, with its scores in `meta`."""
    task, sample = first(evaluation, "task"), Sample(record)
    id = f"{task or 'sample'}-{record['id']}-epoch-{record['epoch']}"
    scores = {name: score.get("value") for name, score in (record.get("scores") or {}).items()}
    meta = non_empty(task=task, scores=scores) | {"sample": record["id"], "epoch": record["epoch"]}
    if not sample.events:  # the earliest logs have only the final conversation
        builder = RunBuilder(id, FORMAT, exact=False, lacks=[Lack.TOOL_DEFINITIONS])
        model = first(evaluation, "model")
        turns = [Turn(each, is_by_model(each), model=model) for each in sample.messages(record["messages"])]
        Conversation(builder, meta).grow_to(turns)
        return builder.run
    builder = RunBuilder(id, FORMAT, exact=True)
    pool = builder.pool_of(sample.pool)
    for event, agent in _model_events(sample.events, None, log):
        with log.tolerating():
            _add_call(event, sample, pool, builder, Options(agent=event.get("role") or agent, meta=meta))
    lacks = (Lack.CONTENT,) if sample.dead_references else ()
    # Inspect logs its own form of the messages, which it converts for each provider.
    builder.run.origin = Origin(FORMAT, not lacks, lacks, keeps_ids=False)
    return builder.run


def _model_events(events: list[Json], agent: Json, log: Log) -> list[tuple[Json, Json]]:
    """Each model call, with the name of the scorer, agent or tool that made it, or None for the solver.

    Older logs have no spans. They mark steps, and nest the events of a tool or a subtask in its own.
    """
    calls: list[tuple[Json, Json]] = []
    agent_in_span: dict[Json, Json] = {}
    for event in events:
        with log.tolerating():
            name = event.get("name") if event.get("type") in _NAMED_SPANS else None
            match event["event"]:
                case "span_begin":
                    agent_in_span[event["id"]] = name or agent_in_span.get(event.get("parent_id"))
                case "step" if name:
                    agent = name if event["action"] == "begin" else None
                case "tool" | "subtask":
                    calls += _model_events(listed(event.get("events")), first(event, "function name"), log)
                case "model":
                    calls.append((event, agent_in_span.get(event.get("span_id"), agent)))
                case kind if {"model", "input", "output"} <= event.keys():
                    log.unknown[str(kind)] += 1  # it may be a call, unlike the many other kinds
    return calls


def _add_call(event: Json, sample: Sample, pool: Pool, builder: RunBuilder, options: Options) -> None:
    config, output = event.get("config") or {}, event.get("output")
    dead_before = sample.dead_references
    ranges = sample.ranges_of(event)
    body = {"model": event["model"], "messages": [] if ranges else sample.messages(event["input"])}
    body |= {key: config[key] for key in _PARAMETERS if config.get(key) is not None}
    if tools := sample.tools_of(event):
        body |= {"tools": tools} | non_empty(tool_choice=event.get("tool_choice"))
    if schema := config.get("response_schema"):
        described = {"name": schema["name"], "schema": schema["json_schema"]}
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    incomplete = sample.dead_references > dead_before
    error = error_text(event.get("error") or first(output, "error"))
    response = None
    if not (error or event.get("pending")):
        reply = sample.messages([choice["message"] for choice in listed(first(output, "choices"))[:1]])
        response = response_of(reply, _usage(first(output, "usage"))) | {"model": first(output, "model")}
    time, pooled = event.get("timestamp"), (pool, ranges) if ranges else None
    builder.add_call(
        body, response, time=time, error=error, options=options, incomplete=incomplete, pooled=pooled
    )


@reads_usage
def _usage(counts: Json) -> Usage | None:
    """A call's usage. Whether the input includes the cache depends on the version, and shows in the total."""
    prompt, output = uncached_count(counts, "input_tokens"), token_count(counts, "output_tokens")
    cached, written = (
        token_count(counts, "input_tokens_cache_read"),
        token_count(counts, "input_tokens_cache_write"),
    )
    total, reasoning = token_count(counts, "total_tokens"), token_count(counts, "reasoning_tokens")
    includes_cache = cached + written <= prompt and total - prompt in (output, output + reasoning)
    if not includes_cache:
        prompt += cached + written
    if total == prompt + output + reasoning:  # Gemini counts thinking apart
        output += reasoning
    return Usage(prompt, cached, written, output) if prompt else None
