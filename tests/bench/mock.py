"""A model on loopback. A measure takes each request in turn and answers it, so it reads as a dialogue."""

import itertools
import json
import queue
import re
import socket
import threading
from contextlib import suppress
from time import perf_counter

from .errors import DEADLINE_SECS, Failure, require

BYTES_A_TOKEN = 4
OFFERS_TOOLS = re.compile(rb'"tools": ?\[\{')
STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
UNAVAILABLE = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n"
STREAM_END = b"0\r\n\r\n"


class Model:
    def __init__(self):
        self.summaries = 0
        self._requests = queue.SimpleQueue()
        self._numbers = itertools.count()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/v1"
        threading.Thread(target=self._accept, daemon=True).start()

    def request(self, is_alive=lambda: True):
        """Waits for the next request that offers tools."""
        for _ in range(DEADLINE_SECS):
            with suppress(queue.Empty):
                return self._requests.get(timeout=1)
            require(is_alive(), "it exited before its next request")
        raise Failure(f"no request came within {DEADLINE_SECS} s")

    def arrived(self):
        """Takes the requests that have come, without waiting."""
        return [self._requests.get() for _ in range(self._requests.qsize())]

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection):
        hang_up = queue.SimpleQueue()
        with connection, connection.makefile("rb") as reader:
            with suppress(OSError):
                while first_line := reader.readline():
                    body = reader.read(content_length(reader))
                    self._route(first_line.split()[1], connection, body, hang_up)
            hang_up.put(perf_counter())

    def _route(self, path, connection, body, hang_up):
        dialect = {b"/v1/chat/completions": ChatRequest, b"/v1/responses": ResponsesRequest}.get(path)
        if dialect is None:
            return connection.sendall(NOT_FOUND)
        request = dialect(connection, body, next(self._numbers), hang_up)
        if OFFERS_TOOLS.search(body):
            return self._requests.put(request)
        # Only a request for a summary or a title comes without tools.
        self.summaries += 1
        request.say("A summary of the work so far.")


def content_length(reader):
    """Reads the headers."""
    length = 0
    while header := reader.readline().strip():
        name, _, value = header.partition(b":")
        if name.lower() == b"content-length":
            length = int(value)
    return length


class Request:
    """Answering gives the moment of sending, so that the mock's own work is in no figure."""

    def __init__(self, connection, body, number, hang_up):
        self.arrived = perf_counter()
        self.body = body
        self._connection, self._number, self._hang_up = connection, number, hang_up
        self._head = STREAM_HEAD

    def refuse(self):
        self._connection.sendall(UNAVAILABLE)

    def closed(self):
        """Waits for the agent to close the connection, and gives the moment."""
        try:
            return self._hang_up.get(timeout=DEADLINE_SECS)
        except queue.Empty:
            raise Failure("the connection stayed open") from None

    def _send(self, events, end=b""):
        data = "".join(f"data: {event}\n\n" for event in events).encode()
        packet, self._head = b"%s%x\r\n%s\r\n%s" % (self._head, len(data), data, end), b""
        sent = perf_counter()
        self._connection.sendall(packet)
        return sent


class ChatRequest(Request):
    def delta(self, text):
        return self._send([self._chunk({"content": text})])

    def say(self, text):
        return self._finish({"content": text}, "stop")

    def call(self, name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": f"call_{self._number}", "type": "function", "function": function}
        return self._finish({"tool_calls": [call]}, "tool_calls")

    def _finish(self, delta, reason):
        tokens = len(self.body) // BYTES_A_TOKEN
        usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
        return self._send([self._chunk(delta), self._chunk({}, reason, usage=usage), "[DONE]"], STREAM_END)

    def _chunk(self, delta, reason=None, **more):
        return json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}], **more})


class ResponsesRequest(Request):
    """Whole replies only, for codex, which speaks no other dialect."""

    def say(self, text):
        return self._finish(type="message", role="assistant", content=[{"type": "output_text", "text": text}])

    def call(self, name, arguments):
        return self._finish(
            type="function_call", call_id=f"call_{self._number}", name=name, arguments=json.dumps(arguments)
        )

    def _finish(self, **item):
        response = {"id": f"resp_{self._number}"}
        events = [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response},
        ]
        return self._send(map(json.dumps, events), STREAM_END)
