import gzip
import json
import zlib
from pathlib import Path

import pytest
import yaml
from importers.parcel import SHOWN, said
from importers.rebuilt import LOGS, opened, records_in, reported, shown
from support import command

import ctxtrace

FILE = LOGS / "vcrpy" / "test_parcel.json"
REPLY = json.dumps({"choices": [{"message": {"role": "assistant", "content": "晴"}}]})
ZSTD_REPLY = b"\x28\xb5\x2f\xfd\x20" + bytes([len(REPLY)]) + (len(REPLY) << 3 | 1).to_bytes(3, "little") + REPLY.encode()  # fmt: skip


def in_yaml(text):
    Path("test_a.yaml").write_bytes(text.encode())
    return "test_a.yaml"


@pytest.mark.parametrize("start", ["", "\ufeff# recorded\n\n---\n"])
def test_yaml_reads_like_json_and_shows_no_header(start):
    file = in_yaml((start + yaml.dump(records_in(FILE)[0])).replace("\n", "\r\n"))
    trace = ctxtrace.load(file)
    assert (trace.id, reported(trace), shown(trace.steps[1])) == ("test_a", [40, 60], SHOWN)
    assert trace.steps[1].fingerprint == ctxtrace.load(FILE).steps[1].fingerprint
    assert "hush" not in command("show", file, "--raw").out + str(trace.steps[1].call.outcome)


@pytest.mark.parametrize(
    "response",
    [
        {"body": {"string": gzip.compress(REPLY.encode())}},
        {"body": {"string": zlib.compress(REPLY.encode())}},
        {"body": {"string": ZSTD_REPLY}},
        {"body": {"string": f"data: {REPLY.replace('message', 'delta')}\n\ndata: [DONE]\n\n"}},
        {"content": REPLY, "status_code": 200},
        {"parsed_body": json.loads(REPLY)},
    ],
)
def test_a_reply_is_read_however_it_was_kept(response):
    (cassette,) = records_in(FILE)
    cassette["interactions"][0]["response"] = response
    assert said(ctxtrace.load(in_yaml(yaml.dump(cassette))).steps[0]) == ["晴"]


def test_python_tags_are_data_and_never_run():
    text = """interactions:
- request:
    method: POST
    uri: http://localhost/v1/chat/completions
    headers:
      Accept: !!python/object/apply:os.mkdir [ran]
      ? !!python/object/apply:multidict._multidict.istr
      - Host
      : - localhost
    body: !!python/object/new:_io.BytesIO
      state: !!python/tuple ['{"model": "m", "messages": [{"role": "user", "content": "Hi"}]}', 0, null]
  response: {}
"""
    assert shown(ctxtrace.load(in_yaml(text)).steps[0]) == ["user: Hi"]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("    key: hush: [", "not valid YAML at line 3"),
        ("    a: &a [*a]", "not valid YAML"),
        ("    a: " + "[" * 300, "200 levels"),
        (
            "    a0: &a0 x\n" + "".join(f"    a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "aliases",
        ),
    ],
    ids=range(4),
)
def test_a_bad_cassette_is_refused_without_quoting_it(rest, cause):
    with pytest.raises(ctxtrace.CtxtraceError, match=cause) as refusal:
        ctxtrace.load(in_yaml("interactions:\n- request:\n" + rest))
    assert "hush" not in str(refusal.value)


def test_other_yaml_in_a_folder_is_passed_over_in_silence():
    opened(*records_in(FILE))
    Path("ci.yaml").write_text("jobs: [unclosed\n")
    Path("drugs.yaml").write_text("interactions:\n- name: aspirin\n")
    in_yaml(
        yaml.dump({"interactions": [{"request": {"method": "GET", "uri": "http://a/b"}, "response": {}}]})
    )
    request = {"method": "POST", "uri": "http://localhost/v1/embeddings", "body": '{"input": "Hi"}'}
    embedding = {"request": request, "response": {"body": {"string": '{"usage": {"prompt_tokens": 12}}'}}}
    Path("embed.yaml").write_text(yaml.dump({"interactions": [embedding]}))
    done = command("list", ".")
    assert (done.status, done.err) == (0, "")
