"""Calls to other nodes, from a thread that may wait while the executor spins."""

import threading
import time
from typing import Any

from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter

from ism_tracker.types.errors import IsmError

ANSWER_SECONDS = 30.0
RESEND_SECONDS = 5.0


class RemoteNodes:
    """Keeps one client for each service."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._clients: dict[str, Any] = {}

    def call(self, kind: type, service: str, request: Any, *, resend: bool = False) -> Any:
        """A service's response. With `resend`, which repeats the request, it outlasts a restart."""
        if service not in self._clients:
            self._clients[service] = self._node.create_client(kind, service)
        client, deadline = self._clients[service], time.monotonic() + ANSWER_SECONDS
        futures: list[Any] = []
        answered = threading.Event()
        while time.monotonic() < deadline:
            if (resend or not futures) and client.wait_for_service(timeout_sec=RESEND_SECONDS):
                futures.append(client.call_async(request))
                futures[-1].add_done_callback(lambda _: answered.set())
            if futures and answered.wait(RESEND_SECONDS):
                return next(each for each in futures if each.done()).result()
        raise IsmError("it does not answer" if futures else "there is no such node")

    def set_parameter(self, node: str, name: str, value: Any) -> str:
        """Set a node's parameter, also across its restart. Gives the reason if that fails."""
        request = SetParameters.Request(
            parameters=[Parameter(name, value=value).to_parameter_msg()]
        )
        try:
            response = self.call(SetParameters, f"{node}/set_parameters", request, resend=True)
        except IsmError as error:
            return str(error)
        return response.results[0].reason
