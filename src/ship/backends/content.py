"""What goes to a model, and what must come back."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ship.backends.protocol import Call, NoReply
from ship.errors import ShipError

MAX_IMAGES, MAX_IMAGE_BYTES = 20, 3_750_000
"""What every provider accepts. Base64 makes that size 5 MB."""
_SIGNATURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}


def sendable(text: str) -> str:
    """Without the lone surrogates that a file name can bring."""
    return text.encode(errors="replace").decode()


def images(call: Call[Any]) -> Iterator[tuple[str, str]]:
    """The media type and base64 of each of the call's images."""
    fix = f"Give at most {MAX_IMAGES} PNG, JPEG, GIF or WebP files of {MAX_IMAGE_BYTES:,} bytes."
    if len(call.images) > MAX_IMAGES:
        raise ShipError(f"{len(call.images)} images are too many for one call.", fix)
    for path in call.images:
        usable = call.sandbox.may_read(path) and (file := call.sandbox.root / path).is_file()
        data = file.read_bytes() if usable and file.stat().st_size <= MAX_IMAGE_BYTES else b""
        kind = next((kind for start, kind in _SIGNATURES.items() if data.startswith(start)), None)
        if not kind:
            raise ShipError(f"{path} is not an image that the {call.role} can be shown.", fix)
        yield f"image/{kind}", base64.b64encode(data).decode()


def image_urls(call: Call[Any]) -> list[str]:
    return [f"data:{kind};base64,{data}" for kind, data in images(call)]


def validated[Reply: BaseModel](reply: type[Reply], data: object) -> Reply:
    """`data` is JSON, parsed or as text. A field that cannot be null takes null as left out."""
    text = data if isinstance(data, str) else json.dumps(data)
    try:
        return reply.model_validate_json(text)
    except ValidationError as error:
        refused = {fault["loc"][-1] for fault in error.errors() if _is_null(fault)}

        def given(fields: dict[str, Any]) -> dict[str, Any]:
            return {k: v for k, v in fields.items() if v is not None or k not in refused}

        with suppress(ValueError, RecursionError):
            return reply.model_validate(json.loads(text, object_hook=given))
        raise NoReply(faults(error)) from None


def _is_null(fault: ErrorDetails) -> bool:
    return fault["input"] is None and bool(fault["loc"])


def faults(error: ValidationError) -> str:
    found = ((".".join(map(str, each["loc"])), each["msg"]) for each in error.errors())
    return " ".join(f"{where}: {what}." if where else f"{what}." for where, what in found)
