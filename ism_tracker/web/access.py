"""Who may use the page. It shows a camera and changes a robot's model."""

import contextlib
import ipaddress
import secrets
import socket
import sys
from urllib.parse import urlsplit

from aiohttp import web

MAX_REQUEST_BYTES = 256 * 1024
_OWN_COMPUTER = ("127.0.0.1", "::1")
_SIOCGIFADDR = 0x8915

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self' ws: wss:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Access:
    """The rules for a server that was told to listen on `host`, and does so at `address`.

    Attributes:
        token: what each request must show; empty for one that only this computer can reach.
        link: opens the page.
    """

    def __init__(self, host: str, address: str, port: int) -> None:
        self.token = "" if address in _OWN_COMPUTER else secrets.token_urlsafe(16)
        self._cookie = f"ism_tracker_{port}"
        own = socket.gethostname().lower()
        self._names = {"localhost", host.lower(), *((own, f"{own}.local") if self.token else ())}
        shown = _outward_address() or own if ipaddress.ip_address(address).is_unspecified else host
        shown = f"[{shown}]" if ":" in shown else shown
        self.link = f"http://{shown}:{port}/" + f"?token={self.token}" * bool(self.token)

    def check(self, request: web.Request) -> None:
        """Raise the HTTP error that a request deserves, if any."""
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if not self._is_ours(host):
            raise web.HTTPForbidden(text="This is not the server's name. Use its IP address.")
        if origin is not None and origin.lower().partition("://")[2] != host.lower():
            raise web.HTTPForbidden(text="Another site may not use this page.")
        shown = (request.query.get("token", ""), request.cookies.get(self._cookie, ""))
        if self.token and not any(map(self._is_token, shown)):
            raise web.HTTPForbidden(text="Open the whole link that was printed, with its token.")
        if (request.content_length or 0) > MAX_REQUEST_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_REQUEST_BYTES, request.content_length or 0)

    def admit(self, response: web.StreamResponse) -> None:
        """Let the page's own requests go without the token in their addresses."""
        if self.token:
            response.set_cookie(self._cookie, self.token, httponly=True, samesite="Strict")

    def _is_token(self, text: str) -> bool:
        return text.isascii() and secrets.compare_digest(text, self.token)

    def _is_ours(self, host: str) -> bool:
        """Another site can point its name at this computer, but it cannot own an IP address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if "@" in host:
                return False
            return name in self._names or ipaddress.ip_address(name).is_loopback or bool(self.token)
        except ValueError:
            return False


def _outward_address() -> str:
    """On Linux, the IPv4 address of the first interface that is no loopback; otherwise ""."""
    if sys.platform != "linux":
        return ""
    import fcntl

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for _, name in socket.if_nameindex():
            with contextlib.suppress(OSError):  # It has no address.
                answer = fcntl.ioctl(handle, _SIOCGIFADDR, name.encode().ljust(40, b"\0"))
                if not (address := ipaddress.IPv4Address(answer[20:24])).is_loopback:
                    return str(address)
    return ""
