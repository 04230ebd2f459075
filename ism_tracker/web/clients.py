"""One browser's WebSocket: frames and the state go out, and commands come in."""

import asyncio
import contextlib
import json
import logging
import statistics
import time
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from typing import Any

from aiohttp import WSMsgType, web

from ism_tracker.types.errors import InputError, IsmError
from ism_tracker.web.backend import View
from ism_tracker.web.feed import packet
from ism_tracker.web.session import Session

logger = logging.getLogger(__name__)

FRAMES_IN_FLIGHT = 2
"""No more are sent until one is drawn, so a slow link gets fewer frames, and not late ones."""
MAX_RATE = 40.0
STATE_SECONDS = 0.1
MAX_WAITING_COMMANDS = 64


class Client:
    """Only its own task ever waits for it.

    Args:
        commands: runs all clients' commands, in the order of their arrival.
        encode: gives a view's JPEG.
    """

    def __init__(
        self,
        socket: web.WebSocketResponse,
        session: Session,
        commands: Executor,
        encode: Callable[[View], Awaitable[bytes]],
    ) -> None:
        self._socket, self._session = socket, session
        self._commands, self._encode = commands, encode
        self.news = asyncio.Event()
        self._sent: OrderedDict[int, View] = OrderedDict()
        self._showing: View | None = None
        self._last_sent = self._last_drawn = self._waiting = 0
        self._delays: deque[float] = deque(maxlen=9)
        self._replies: list[dict[str, Any]] = []

    async def serve(self) -> None:
        """Return when the client has gone."""
        sender = asyncio.create_task(self._send())
        try:
            async for message in self._socket:
                if message.type != WSMsgType.TEXT or self._waiting > MAX_WAITING_COMMANDS:
                    break
                self._receive(message.data)
        finally:
            sender.cancel()

    def _receive(self, text: str) -> None:
        try:
            request = json.loads(text)
        except (ValueError, RecursionError):
            request = None
        request = request if isinstance(request, dict) else {}
        if "drawn" in request:
            if view := self._view(request["drawn"]):
                self._last_drawn = max(self._last_drawn, request["drawn"])
                if self._last_drawn > 1:  # The first has waited for the client to come.
                    self._delays.append(time.monotonic() - view.taken)
                self.news.set()
            return
        number = request.pop("id", 0)
        if "frame" in request:
            request["frame"] = self._view(request["frame"])
        self._waiting += 1

        def reply(error: "asyncio.Future[str]") -> None:
            if not error.cancelled():
                self._replies.append({"reply": number, "error": error.result()})
                self.news.set()

        asyncio.wrap_future(self._commands.submit(self._run, request)).add_done_callback(reply)

    def _view(self, number: Any) -> View | None:
        return self._sent.get(number) if isinstance(number, int) else None

    def _run(self, request: dict[str, Any]) -> str:
        """Gives the reason if the command is refused."""
        try:
            if request.get("frame", True) is None:
                raise InputError("that frame is gone; try again")
            self._session.run(request.pop("do", None), request)
        except (IsmError, OSError, OverflowError) as error:
            return str(error)
        except Exception as error:
            logger.exception("A command from the page failed")
            return repr(error)
        return ""

    async def _send(self) -> None:
        told, state_due, frame_due = "", 0.0, 0.0
        try:
            while True:
                self.news.clear()
                replies, self._replies = self._replies, []
                # A reply follows the state that its command has made.
                if replies or time.monotonic() >= state_due:
                    state, state_due = self._session.state(), time.monotonic() + STATE_SECONDS
                    if (text := json.dumps({"state": state})) != told:
                        await self._socket.send_str(told := text)
                for reply in replies:
                    await self._socket.send_json(reply)
                    self._waiting -= 1
                if self._is_frame_due():
                    await asyncio.sleep(frame_due - time.monotonic())
                    frame_due = time.monotonic() + 1 / MAX_RATE
                    await self._send_frame()
                timer = asyncio.get_running_loop().call_later(STATE_SECONDS, self.news.set)
                await self.news.wait()
                timer.cancel()
        except Exception as error:
            if not isinstance(error, ConnectionError):
                logger.exception("Sending to the page failed")
            with contextlib.suppress(ConnectionError):
                await self._socket.close()

    def _is_frame_due(self) -> bool:
        if self._session.editor:
            self._showing = None  # Its picture has replaced the video's, even if that is paused.
            return False
        has_room = self._last_sent - self._last_drawn < FRAMES_IN_FLIGHT
        return has_room and self._session.feed.latest is not self._showing

    async def _send_frame(self) -> None:
        session = self._session
        if (view := session.feed.latest) is None:
            return
        picture, gathering = await self._encode(view), session.gathering
        self._last_sent += 1
        self._sent[self._last_sent] = self._showing = view
        # The client may point at the frame that it has drawn, while two more are on their way.
        while len(self._sent) > FRAMES_IN_FLIGHT + 2:
            self._sent.popitem(last=False)
        example = gathering and gathering.box
        delay = statistics.median(self._delays or [0])
        more = {"number": self._last_sent, "rate": session.feed.rate, "delay": delay}
        await self._socket.send_bytes(packet(view, picture, example=example, **more))
