"""ASGI middleware: guards a loopback server from other pages, and keeps dashboards current."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from uuid import UUID

Scope = Mapping[str, Any]
Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
Rule = Callable[[Scope], str | None]
"""A function that returns a reason to refuse a request, or None to allow it."""

# Any port, so that an SSH tunnel works.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
# Evidently's only POST that changes nothing. It fetches a panel's points.
_PANEL_QUERY = re.compile(r"/api/v2/snapshots/[\w-]+/data_series_batch")
_DASHBOARD = re.compile(r"/api/v2/dashboards/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")


def with_rules(app: App, *rules: Rule) -> App:
    """Wrap an app so that it answers 403 to each request or websocket that a rule refuses."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        reasons = () if scope["type"] == "lifespan" else (rule(scope) for rule in rules)
        if (reason := next(filter(None, reasons), None)) is None:
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await _respond(send, 403, b"text/plain", reason)

    return guard


def with_dashboards(app: App, read: Callable[[UUID], str | None]) -> App:
    """Wrap Evidently's app so that a project's dashboard is the JSON from `read`, if any."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        match = scope.get("method") == "GET" and _DASHBOARD.fullmatch(scope["path"])
        if match and (body := await asyncio.to_thread(read, UUID(match[1]))):
            await _respond(send, 200, b"application/json", body)
        else:
            await app(scope, receive, send)

    return serve


async def _respond(send: Send, status: int, content_type: bytes, body: str) -> None:
    headers = [(b"content-type", content_type)]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body.encode()})


def same_origin(scope: Scope) -> str | None:
    """Refuse requests from other sites, except for following a link."""
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    host = headers.get("host", "").lower()
    # A site that points its own name at 127.0.0.1 is same-origin to the browser.
    if not _LOOPBACK.fullmatch(host):
        return "This server answers only as 127.0.0.1 or localhost."
    # Browsers send no Origin for scripts, images and frames, but they do send Sec-Fetch-Site.
    is_link = scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
    is_same_origin = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    if headers.get("origin") not in (None, f"http://{host}") or not (is_same_origin or is_link):
        return "This server does not answer other sites."
    return None


def read_only(scope: Scope) -> str | None:
    """Refuse writes to Evidently's server. Audits write to its folder directly."""
    method = scope.get("method")
    if method in ("GET", "HEAD") or (method == "POST" and _PANEL_QUERY.fullmatch(scope["path"])):
        return None
    return "This dashboard is read-only."
