"""Turns away what the server should not take on, and names the cause of each refusal."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from spanreader.errors import UserError

BODY_BYTES = 2**20
IN_FLIGHT = 64


def guard(app: FastAPI, hosts: list[str] | None) -> None:
    """`hosts`: the only names that a request may call the server by."""
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=BODY_BYTES)
    app.add_middleware(_Limited)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)

    @app.exception_handler(UserError)
    async def mistake(request: Request, error: UserError) -> JSONResponse:
        return _refusal(400, str(error))

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> JSONResponse:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        if isinstance(error.body, bytes):
            return _refusal(415, "Send JSON, with the header Content-Type: application/json.")
        if first["type"] == "json_invalid":
            return _refusal(400, f"The body is not valid JSON ({first['ctx']['error']}).")
        place = ".".join(map(str, first["loc"][1:])) or "The body"
        return _refusal(422, f"{place}: {first['msg']}.")


def _refusal(status: int, cause: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": cause}, status, headers)


class _Limited:
    """Counts requests. Uvicorn's own limit counts idle connections too."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        if self.in_flight >= IN_FLIGHT:
            cause = f"The server is busy with its limit of {IN_FLIGHT} requests. Try again."
            return await _refusal(503, cause, {"Retry-After": "1"})(scope, receive, send)
        self.in_flight += 1
        try:
            await self.app(scope, receive, send)
        finally:
            self.in_flight -= 1
