"""Limits on requests, and a JSON reply that names the cause of each refusal."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spanreader.documents.collection import FolderMissingError
from spanreader.errors import UserError

MAX_BODY_BYTES = 2**20
MAX_IN_FLIGHT = 64


def add_guards(app: FastAPI, hosts: list[str] | None) -> None:
    """If `hosts` is given, a request must call the server by one of those names."""
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(_InFlightLimit)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)

    @app.exception_handler(UserError)
    async def user_error(request: Request, error: UserError) -> JSONResponse:
        return _refusal(400, str(error))

    @app.exception_handler(FolderMissingError)
    async def folder_missing(request: Request, error: FolderMissingError) -> JSONResponse:
        return _refusal(503, str(error))

    @app.exception_handler(HTTPException)
    async def http_error(request: Request, error: HTTPException) -> JSONResponse:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid_body(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        if isinstance(error.body, bytes):
            return _refusal(415, "Send JSON, with the header Content-Type: application/json.")
        if first["type"] == "json_invalid":
            return _refusal(400, f"The body is not valid JSON at character {first['loc'][1]}.")
        place = ".".join(map(str, first["loc"][1:])) or "The body"
        if first["type"] == "string_unicode":
            return _refusal(422, f"{place} holds half of a surrogate pair, as a cut emoji does.")
        return _refusal(422, f"{place}: {first['msg']}.")


def _refusal(status: int, cause: str) -> JSONResponse:
    return JSONResponse({"error": cause}, status)


class _InFlightLimit:
    """Limits the questions that are being answered.

    A question counts from the end of its body to the start of its reply. A client that is slow to
    send the one or to take the other therefore holds no place.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.in_flight: set[object] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        request = object()

        async def receive_and_admit() -> Message:
            message = await receive()
            if message["type"] == "http.request" and not message.get("more_body"):
                if len(self.in_flight) >= MAX_IN_FLIGHT:
                    cause = f"The server is busy with {MAX_IN_FLIGHT} questions. Try again."
                    raise HTTPException(503, cause, {"Retry-After": "1"})
                self.in_flight.add(request)
            return message

        async def release_and_send(message: Message) -> None:
            self.in_flight.discard(request)
            await send(message)

        try:
            await self.app(scope, receive_and_admit, release_and_send)
        finally:
            self.in_flight.discard(request)
