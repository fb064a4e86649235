"""Tells a provider's refusal of a request from the other ways in which a call fails.

An HTTP status is the best sign, but a dump or a log may hold only an error's body or an exception's text.
"""

from http import HTTPStatus

from ctxtrace.model import Json
from ctxtrace.patterns import lazy_pattern

_REFUSING_STATUSES = (400, 413, 422)
_ERROR_STATUSES = range(400, 600)
_STATUS_KEYS = ("status", "status_code", "statusCode")
_LABEL_KEYS = ("code", "Code", *_STATUS_KEYS, "type", "__type")
_STATUS_IN_TEXT = lazy_pattern(
    r"""(?ix)
    (?: ^ (?:[\w.]+[:(]\ ?['"]?)? | \b(?:status|code|status_?code|error|http) ['"]? [:=\ ]{1,3} ['"(]? )
    ([45]\d\d) \b (?![.,]\d)"""
)
"""As SDKs word it: "Error code: 400", "ClientError: 400 INVALID_ARGUMENT", "(status code: 400)"."""
_REFUSING_KIND = lazy_pattern(
    r"""(?ix) invalid_?request | INVALID_ARGUMENT | \bInvalidArgument\b | \bInvalidParameter\b
    | bad[\ _]?request | unprocessable | ValidationException | request_too_large
    | \binvalid\ (?:API\ )?parameter | \bin\ request\ (?:is|are)\ illegal
    | 参数(?:非法|有误|错误|无效|不合法)"""
)
"""An error's type, an exception's class or words for a bad parameter, for where no status is known."""
_ACCOUNT_OR_MODEL = r"""(?ix)
    \b(?:invalid|incorrect|missing|expired|no|provide\ an?)[\ _](?:x-)?api[\ _-]?key
    | \bapi[\ _-]?key[\ _](?:is\ )?(?:not\ valid|not\ found|invalid|expired|missing)
    | \bauthentication(?:[\ _]?error|\ fail) | \bunauthori[sz]ed\b
    | credit\ balance | \binsufficient[\ _](?:quota|balance|funds|credits) | \bArrearage\b | billing_hard
    | budget\ has\ been\ exceeded
    | organization\ (?:has\ been\ disabled|must\ be\ verified) | location\ is\ not\ supported
    | \bmodel_(?:not_found|not_supported|decommissioned) | not\ a\ valid\ model | on-demand\ throughput
    | \b(?:invalid|unknown|unsupported|no\ such)[\ _]model\b | unexpected\ model\ name
    | \bmodel:?\ (?:\S+\ )?(?:is\ |was\ |does\ |has\ been\ )?(?:not\ found|not\ exist|invalid|decommissioned)
    | \bsupported\ (?:API\ )?model\ names | \brequested\ model\ is\ not\ supported | Provider\ NOT\ provided
    | \bmodel\ is\ not\ supported\ (?:when|with|for|on)\b
    | 模型.{0,30}不存在 | 余额不足 | 欠费 | (?:令牌|密钥|key\ ?)(?:无效|已过期|错误) | 无效的(?:令牌|密钥)"""
_LASTING = lazy_pattern(_ACCOUNT_OR_MODEL)
"""A fault in the key, the account or the model's name, which no wait will mend."""
_NOT_THE_REQUEST = lazy_pattern(
    _ACCOUNT_OR_MODEL
    + r"""
    | \b(?:usage|spend|spending)\ limits?\b | \bcurrent\ quota | extra\ usage
    | \brate[\ _]?limit(?:ed|s|_?error|_exceeded)?\b | too\ many\ requests | \boverloaded(?:_error)?\b
    | 限流 | [请請](?:等待|稍[后後])
    | tool_use_failed | json_validate_failed | failed_generation | output\ blocked | not_about_the_request"""
)
"""What hosts report as a bad request though its content is not at fault: the key, the account, the load,
the model's name, or a reply that the model got wrong."""
_NOT_THE_MESSAGES = lazy_pattern(
    r"""(?ix)
    \b(?:temperature|top_?[pk]|max_?(?:completion_?|output_?)?tokens|reasoning[._]effort|stream_options
        |(?:frequency|presence)_penalty|logprobs|service_tier|anthropic-beta) \b ['"`]? [:\ ]
        .{0,60} (?:support|must|should|cannot|only|range|large|deprecated|less\ than|greater|permitted|\d\ >)
    | (?:unsupported|unknown|unrecogni[sz]ed)\ (?:parameter|request\ argument) (?!.{0,12}(?:input|messages)\[)
    | content[\ _](?:filter|policy|management\ policy|exists\ risk) | data_?inspection_?failed | 敏感内容
    | not_about_the_messages | invalid\ schema | effort\ level | file\ type
    | \b(?:input_schema|image|image_url|video|document|(?:thought_)?signature|reasoning_content)\b"""
)
"""A refusal that gives its cause: a setting, a content filter, a schema, an attachment or reasoning."""
_INDEX = lazy_pattern(
    r"""(?x) \b(messages|input|contents) (?:\.?\[|[./]) (\d{1,6})\b
    | \b[Mm]essage\ at\ (?:position|index)\ (\d{1,6})\b"""
)
"""A place in the conversation: "messages.3.content.0", "input[3]", "the message at position 3"."""


def status_in(body: Json) -> int | None:
    """The HTTP error status that a body shows, for a dump that has no other. None if it shows none."""
    match body:
        case {"detail": [{"loc": ["body", *_], "msg": _}, *_]}:  # FastAPI's answer to an invalid request
            return HTTPStatus.UNPROCESSABLE_ENTITY
        case {"detail": str(why)} if len(body) == 1:  # and its default for any other error
            return next(
                (status for status in HTTPStatus if status in _ERROR_STATUSES and status.phrase == why), None
            )
        case dict():
            statuses = (body.get(key) for key in _STATUS_KEYS)
            return next((each for each in statuses if type(each) is int and each in _ERROR_STATUSES), None)
    return None


def is_refusal(error: str, status: int | None, body: Json) -> bool:
    """Whether a failure is a client error about the request. `status` is the HTTP status, if it is known."""
    details = details_in(body)
    labels = [str(details.get(key) or "") for key in _LABEL_KEYS]
    words = " ".join([error, *labels])
    if _NOT_THE_REQUEST.search(words):
        return False
    in_text = _STATUS_IN_TEXT.search(error)
    for given in (str(status), *labels, in_text[1] if in_text else ""):
        if len(given) == 3 and given.isdecimal() and int(given) in _ERROR_STATUSES:
            return int(given) in _REFUSING_STATUSES
    return bool(_REFUSING_KIND.search(words))


def blames_account_or_model(error: str) -> bool:
    """Whether an error lies in the key, the account or the model's name, so that every call will get it."""
    return bool(_LASTING.search(error))


def names_another_cause(error: str) -> bool:
    """Whether a refusal blames something other than the form and the order of the messages and tools."""
    return bool(_NOT_THE_MESSAGES.search(error))


def as_codes(error: str) -> str | None:
    """An error as fixed words from which this module reads the same. None if its own words tell nothing."""
    if _NOT_THE_REQUEST.search(error):
        return "not_about_the_request"
    codes = ["invalid_request_error"] if is_refusal(error, None, None) else []
    if names_another_cause(error):
        codes.append("not_about_the_messages")
    return ", ".join(codes) or None


def message_named(error: str, body: Json) -> tuple[str, int] | None:
    """The field and the index of the message that a refusal names. None if it names none."""
    if found := _INDEX.search(f"{error} {details_in(body).get('param')}"):
        return found[1] or "messages", int(found[2] or found[3])
    return None


def details_in(body: Json) -> dict[str, Json]:
    """The object in an error's body that holds its code and its message. Empty if there is none."""
    match body:
        case {"error": dict(details)} | {"Error": dict(details)} | dict(details):
            return details
    return {}
