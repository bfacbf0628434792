"""Anthropic's Messages API, as far as a scripted model needs it."""

import json
import math

PATH = "/v1/messages"
_TOOLS = {"shell": "Bash", "reply": "StructuredOutput"}
_ASIDES = ("<system-reminder>", "[structured-output-enforce]")
_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def read(body):
    """The fields of a `Request`."""
    tools = {tool["name"]: tool.get("input_schema", {}) for tool in body.get("tools", [])}
    said = [part for message in body["messages"] for part in _parts(message)]
    return {
        "model": body["model"],
        "system": _text(body.get("system", "")),
        "tools": tuple(tools),
        "schema": tools.get(_TOOLS["reply"], {}),
        "parts": tuple(said),
        "images": tuple(
            block["source"]["data"]
            for message in body["messages"]
            for block in message["content"]
            if isinstance(block, dict) and block["type"] == "image"
        ),
        "compacting": any("summary of the conversation" in text for _, text in said[-2:])
        and any("<summary>" in text for _, text in said[-2:]),
    }


def _parts(message):
    content = message["content"]
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        if message["role"] == "assistant":
            yield "model", block.get("id") or block.get("text", "")
        elif block["type"] == "tool_result":
            yield "result", _text(block.get("content", ""))
        elif block["type"] == "text":
            aside = message["role"] != "user" or block["text"].startswith(_ASIDES)
            yield "aside" if aside else "prompt", block["text"]


def _text(content):
    return content if isinstance(content, str) else "\n".join(b.get("text", "") for b in content)


def refusal(fault):
    """The headers and body of an error."""
    headers = dict(fault.headers)
    if fault.limited_until:
        headers |= {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-reset": str(math.ceil(fault.limited_until())),
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
        }
    kind = _ERRORS.get(fault.status, "api_error")
    return headers, {"type": "error", "error": {"type": kind, "message": fault.message}}


def events(step, mark, request):
    """A step as server-sent events. `mark` comes back in every later request."""
    message = {"id": f"msg_{mark}", "type": "message", "role": "assistant", "content": []}
    usage = {"input_tokens": step.tokens[0], "output_tokens": 1}
    yield {"type": "message_start", "message": message | {"model": request.model, "usage": usage}}
    for index, (block, deltas) in enumerate(_blocks(step, mark, request)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if step.calls else "end_turn", "stop_sequence": None},
        "usage": {"output_tokens": step.tokens[1]},
    }
    yield {"type": "message_stop"}


def _blocks(step, mark, request):
    if step.text:
        pieces = step.pieces(f"{step.text} [{mark}]")
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in pieces]
    calls = [each for call in step.calls for each in _native(*call, request)]
    for number, (name, arguments) in enumerate(calls):
        block = {"type": "tool_use", "id": f"toolu_{mark}_{number}", "name": name, "input": {}}
        pieces = step.pieces(json.dumps(arguments))
        yield block, [{"type": "input_json_delta", "partial_json": p} for p in pieces]


def _native(name, arguments, request):
    if name == "write":
        # The binary lets only its newest models overwrite a file that they have not read.
        if not request.model.startswith("claude-opus-5"):
            yield "Read", {"file_path": arguments["path"]}
        yield "Write", {"file_path": arguments["path"], "content": arguments["content"]}
    elif name in ("ask", "serve"):
        yield next((tool for tool in request.tools if tool.endswith(name)), name), arguments
    else:
        yield _TOOLS.get(name, name), arguments
