"""Serves a session's page from a thread of its own."""

import asyncio
import errno
import logging
import socket
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from aiohttp import web

from ism_tracker.settings.web import DEFAULT_PORT, ServerSettings
from ism_tracker.types.errors import InputError, IsmError
from ism_tracker.web.access import HEADERS, MAX_REQUEST_BYTES, Access
from ism_tracker.web.backend import View
from ism_tracker.web.clients import Client
from ism_tracker.web.feed import jpeg
from ism_tracker.web.session import Session

MAX_CLIENTS = 16
HEARTBEAT_SECONDS = 20.0
PICTURE_SIDE, THUMBNAIL_SIDE = 2560, 128
_DATA = Path(__file__).with_name("data")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Server:
    """Listens from its making until `close`, or the end of a `with` block.

    Attributes:
        link: the page's address, with the token if one is needed.
    """

    def __init__(self, session: Session, settings: ServerSettings) -> None:
        self._session = session
        listener = _listen(settings.host, settings.port)
        self._access = Access(settings.host, *listener.getsockname()[:2])
        self.link = self._access.link
        self._clients: set[Client] = set()
        self._commands = ThreadPoolExecutor(1, "ism_commands")
        self._encoded: tuple[View, Awaitable[bytes]] | None = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="ism_web", daemon=True)
        self._thread.start()
        self._runner = asyncio.run_coroutine_threadsafe(self._start(listener), self._loop).result()
        session.feed.on_view = partial(self._loop.call_soon_threadsafe, self._wake)

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop the clients, and end any teaching."""
        self._session.feed.on_view = lambda: None
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._commands.shutdown(cancel_futures=True)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._session.close()

    async def _start(self, listener: socket.socket) -> web.AppRunner:
        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            self._access.check(request)
            return await handler(request)

        async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
            response.headers.update(HEADERS)

        app = web.Application(middlewares=[guard], client_max_size=MAX_REQUEST_BYTES)
        app.on_response_prepare.append(add_headers)
        # Every address is fixed here. No part of a request ever becomes a path.
        files = {f"/{file.name}": file for file in _DATA.iterdir() if file.suffix in _TYPES}
        for address, file in (files | {"/": files["/index.html"]}).items():
            app.router.add_get(address, partial(self._file, file.read_bytes(), _TYPES[file.suffix]))
        app.router.add_get("/live", self._live)
        app.router.add_get("/picture", self._picture)
        app.router.add_get(r"/views/{number:[0-9]{1,9}}", self._view)
        app.router.add_get("/model", self._model)
        app.router.add_get("/labels", self._labels)
        # Without `logger`, each malformed request would print a traceback.
        quiet = logging.Logger("aiohttp", logging.CRITICAL)
        runner = web.AppRunner(app, access_log=None, logger=quiet)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        return runner

    async def _stop(self) -> None:
        for connection in self._runner.server.connections if self._runner.server else ():
            if connection.transport:
                connection.transport.abort()
        await self._runner.cleanup()

    def _wake(self) -> None:
        for client in self._clients:
            client.news.set()

    async def _live(self, request: web.Request) -> web.StreamResponse:
        if len(self._clients) >= MAX_CLIENTS:
            raise web.HTTPServiceUnavailable(text=f"{MAX_CLIENTS} pages are open already.")
        link = web.WebSocketResponse(
            heartbeat=HEARTBEAT_SECONDS, max_msg_size=MAX_REQUEST_BYTES, compress=False
        )
        await link.prepare(request)
        client = Client(link, self._session, self._commands, self._encode)
        self._clients.add(client)
        self._session.feed.set_watched(True)
        try:
            await client.serve()
        finally:
            self._clients.remove(client)
            self._session.feed.set_watched(bool(self._clients))
        return link

    def _encode(self, view: View) -> Awaitable[bytes]:
        """Once for all clients."""
        if self._encoded is None or self._encoded[0] is not view:
            self._encoded = view, self._loop.run_in_executor(None, jpeg, view.image)
        return asyncio.shield(self._encoded[1])

    async def _file(self, content: bytes, kind: str, _request: web.Request) -> web.Response:
        response = web.Response(body=content, content_type=kind, charset="utf-8")
        self._access.admit(response)
        return response

    async def _picture(self, request: web.Request) -> web.Response:
        editor = self._session.editor
        if editor is None or request.query.get("key") != editor.key:
            raise web.HTTPNotFound
        body = await asyncio.to_thread(jpeg, editor.view.image, PICTURE_SIDE)
        return web.Response(body=body, content_type="image/jpeg")

    async def _view(self, request: web.Request) -> web.Response:
        crop = self._session.view_crop(int(request.match_info["number"]))
        if crop is None:
            raise web.HTTPNotFound
        body = await asyncio.to_thread(jpeg, crop, THUMBNAIL_SIDE)
        return web.Response(body=body, content_type="image/jpeg")

    async def _model(self, _request: web.Request) -> web.Response:
        file = self._session.model_file()
        if file is None:
            raise web.HTTPNotFound(text="There is no model file.")
        return await _download("model.ism", file.read_bytes)

    async def _labels(self, _request: web.Request) -> web.Response:
        store = self._session.store
        if store is None or not store.all():
            raise web.HTTPNotFound(text="Nothing has been marked.")
        if self._session.backend.kind == "photos":
            return await _download("labels.json", store.as_coco)
        return await _download("labels.zip", store.as_archive)


async def _download(name: str, content: Callable[[], bytes]) -> web.Response:
    try:
        body = await asyncio.to_thread(content)
    except (IsmError, OSError) as error:
        raise web.HTTPConflict(text=str(error)) from None
    return web.Response(body=body, headers={"Content-Disposition": f"attachment; filename={name}"})


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if not host.strip():  # The socket would take this for every address.
        raise InputError("the host is empty; give 127.0.0.1, or 0.0.0.0 for every address")
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", 0) == errno.EADDRINUSE and port == DEFAULT_PORT:
            return _listen(host, 0)
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}, port {port}: {reason}") from None
