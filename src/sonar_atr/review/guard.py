"""Keeping other web pages away from the server."""

import re
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 1 << 18

# Any port, so that an SSH tunnel works. A name that an attacker resolves to loopback does not.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?")
_POLICY = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@dataclass
class Guard:
    """Refuses requests for another host or from another origin, and confines the page."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _POLICY.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = _refusal(scope["method"], Headers(scope=scope)) or self.app
        return await answer(scope, receive, send_confined)


def _refusal(method: str, headers: Headers) -> PlainTextResponse | None:
    host = headers.get("host", "").lower()
    if not _LOOPBACK.fullmatch(host):
        return PlainTextResponse("This server answers only as 127.0.0.1 or localhost.", 403)
    own_origin = headers.get("origin", f"http://{host}") == f"http://{host}"
    if not own_origin or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        return PlainTextResponse("Other pages may not use this one: type its address.", 403)
    if method == "POST":
        # A form on another site cannot send this type, even from a browser that names no origin.
        if headers.get("content-type", "").partition(";")[0] != "application/json":
            return PlainTextResponse("A request must be JSON.", 415)
        length = headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            return PlainTextResponse(f"A request may hold {MAX_BODY_BYTES:,} bytes.", 413)
    return None
