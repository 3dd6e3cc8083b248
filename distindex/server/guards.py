"""Who may ask, and how much they may send."""

import secrets
from collections.abc import Awaitable, Callable
from ipaddress import ip_address
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def token_check(token: str) -> Callable[..., Awaitable[None]]:
    async def check(given: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> None:
        if not secrets.compare_digest(given.credentials.encode(), token.encode()):
            raise HTTPException(401, "Wrong token.", {"WWW-Authenticate": "Bearer"})

    return check


def guard(app: FastAPI, loopback_only: bool) -> None:
    """Without a token, a web page could reach the service by pointing its own name at 127.0.0.1."""

    @app.middleware("http")
    async def guarded(
        request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        if loopback_only and not is_loopback(request.url.hostname):
            return JSONResponse({"detail": "Without a token, only localhost is served."}, 403)
        response = await answer(request)
        response.headers.update(HEADERS)
        return response


async def read_upload(request: Request, most_bytes: int) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(
            415, "Send the image file as the body itself: curl --data-binary @FILE."
        )
    too_large = HTTPException(413, f"An upload may have {most_bytes:,} bytes at most.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            raise too_large
    return bytes(body)
