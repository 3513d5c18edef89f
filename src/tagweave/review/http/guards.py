"""Who may talk to the server: known host names, its own origin, and a token."""

import ipaddress
import secrets
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tagweave.errors import InputError

SHORTEST_TOKEN = 16
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@dataclass(frozen=True)
class Access:
    """A token is needed on loopback too, which every account on the machine can reach."""

    token: str
    names: frozenset[str] = frozenset({"localhost"})

    @classmethod
    def listening_on(cls, host: str, token: str | None = None, allowed_hosts: Iterable[str] = ()) -> "Access":
        """The rules for a server on `host`. Without a `token`, one is made."""
        names = {"localhost", *(name.lower() for name in allowed_hosts)}
        if not _is_loopback(host):
            names |= {host.lower(), socket.gethostname().lower()}
        if token and (len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable()) or " " in token):
            raise InputError(f"The token needs at least {SHORTEST_TOKEN} ASCII characters, and no spaces.")
        return cls(token or secrets.token_urlsafe(24), frozenset(names))

    def knows(self, host: str) -> bool:
        # A web page can point its own name at this machine, but it cannot pose as a bare address.
        return host in self.names or _address(host) is not None

    def admits(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(errors="replace"), self.token.encode())


class Guard:
    """ASGI middleware that applies `Access` to every request, and protective headers to every response."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        own_answer = self._answer(Request(scope)) if scope["type"] == "http" else None
        await (own_answer or self.app)(scope, receive, send_with_headers)

    def _answer(self, request: Request) -> Response | None:
        """A refusal or a sign-in, or None to let the request through."""
        headers = request.headers
        authority = headers.get("host", "").lower()
        host, port = _split(authority)
        if not self.access.knows(host):
            return _refusal(403, "This server does not answer to that host name. Add it with --allow-host.")
        opens_page = request.method == "GET" and request.scope["path"] in ("/", "/docs")
        foreign = headers.get("origin", f"http://{authority}").lower() not in (
            f"http://{authority}",
            f"https://{authority}",
        )
        # Browsers send no Origin with an image request, but they do say which site made it.
        if foreign or (headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not opens_page):
            return _refusal(403, "Requests from other web pages are refused.")

        cookie = f"tagweave-{port}"  # The ports of one host share their cookies.
        offered = request.query_params.get("token")
        if opens_page and offered and self.access.admits(offered):
            response = RedirectResponse("./", 303)
            response.set_cookie(cookie, offered, httponly=True, samesite="lax", secure=request.url.scheme == "https")
            return response
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if self.access.admits(bearer if scheme.lower() == "bearer" else request.cookies.get(cookie, "")):
            return None
        message = "Open the address that tagweave printed, or send `Authorization: Bearer TOKEN`."
        return _refusal(401, message, {"WWW-Authenticate": "Bearer"})


def _refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)


def _split(authority: str) -> tuple[str, int]:
    """The name and port of a Host header. A malformed one has no name."""
    try:
        parts = urlsplit(f"//{authority}")
        well_formed = parts.netloc == authority and "@" not in authority
        return (parts.hostname or "" if well_formed else ""), parts.port or 0
    except ValueError:
        return "", 0


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"
