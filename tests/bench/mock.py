"""A model on loopback. A measure takes each request in turn and answers it, so it reads as a dialogue."""

import itertools
import json
import queue
import re
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import perf_counter
from typing import BinaryIO

from .errors import DEADLINE_SECS, Failure, require

BYTES_A_TOKEN = 4
OFFERS_TOOLS = re.compile(rb'"tools": ?\[\{')
STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
UNAVAILABLE = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n"
STREAM_END = b"0\r\n\r\n"


class Model:
    def __init__(self) -> None:
        self._requests: queue.SimpleQueue[ChatRequest] = queue.SimpleQueue()
        self._numbers = itertools.count()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/v1"
        threading.Thread(target=self._accept, daemon=True).start()

    def request(self, is_alive: Callable[[], bool] = lambda: True) -> "ChatRequest":
        """Waits for the next request that offers tools."""
        for _ in range(DEADLINE_SECS):
            with suppress(queue.Empty):
                return self._requests.get(timeout=1)
            require(is_alive(), "it exited before its next request")
        raise Failure(f"no request came within {DEADLINE_SECS} s")

    def arrived(self) -> list["ChatRequest"]:
        """Takes the requests that have come, without waiting."""
        return [self._requests.get() for _ in range(self._requests.qsize())]

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        hang_up: queue.SimpleQueue[float] = queue.SimpleQueue()
        with connection, connection.makefile("rb") as reader:
            with suppress(OSError):
                while first_line := reader.readline():
                    body = reader.read(content_length(reader))
                    self._route(first_line.split()[1], connection, body, hang_up)
            hang_up.put(perf_counter())

    def _route(self, path: bytes, connection: socket.socket, body: bytes, hang_up: queue.SimpleQueue[float]) -> None:
        if path != b"/v1/chat/completions":
            connection.sendall(NOT_FOUND)
            return
        request = ChatRequest(connection, body, next(self._numbers), hang_up)
        if OFFERS_TOOLS.search(body):
            self._requests.put(request)
        else:
            # Only a request for a summary or a title comes without tools.
            request.say("A summary of the work so far.")


def content_length(reader: BinaryIO) -> int:
    """Reads the headers."""
    length = 0
    while header := reader.readline().strip():
        name, _, value = header.partition(b":")
        if name.lower() == b"content-length":
            length = int(value)
    return length


class ChatRequest:
    """Answering gives the moment of sending, so that the mock's own work is in no figure."""

    def __init__(self, connection: socket.socket, body: bytes, number: int, hang_up: queue.SimpleQueue[float]) -> None:
        self.arrived = perf_counter()
        self.body = body
        self._connection, self._number, self._hang_up = connection, number, hang_up
        self._head = STREAM_HEAD

    def refuse(self) -> None:
        self._connection.sendall(UNAVAILABLE)

    def closed(self) -> float:
        """Waits for the agent to close the connection, and gives the moment."""
        try:
            return self._hang_up.get(timeout=DEADLINE_SECS)
        except queue.Empty:
            raise Failure("the connection stayed open") from None

    def _send(self, events: list[str], end: bytes = b"") -> float:
        data = "".join(f"data: {event}\n\n" for event in events).encode()
        packet, self._head = b"%s%x\r\n%s\r\n%s" % (self._head, len(data), data, end), b""
        sent = perf_counter()
        self._connection.sendall(packet)
        return sent

    def delta(self, text: str) -> float:
        return self._send([self._chunk({"content": text})])

    def say(self, text: str) -> float:
        return self._finish({"content": text}, "stop")

    def call(self, name: str, arguments: Mapping[str, object]) -> float:
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": f"call_{self._number}", "type": "function", "function": function}
        return self._finish({"tool_calls": [call]}, "tool_calls")

    def _finish(self, delta: Mapping[str, object], reason: str) -> float:
        tokens = len(self.body) // BYTES_A_TOKEN
        usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
        return self._send([self._chunk(delta), self._chunk({}, reason, usage=usage), "[DONE]"], STREAM_END)

    def _chunk(self, delta: Mapping[str, object], reason: str | None = None, **more: object) -> str:
        return json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}], **more})
