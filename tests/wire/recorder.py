"""A relay between steerline and the mock server, which keeps each request to a model."""

import http.client
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Captured:
    """One request, with the step of the session that made it and the mock's status."""

    step: str
    path: str
    uses_beta: bool
    body: dict[str, Any]
    status: int


class Recorder(ThreadingHTTPServer):
    def __init__(self, mock_url: str) -> None:
        super().__init__(("127.0.0.1", 0), RelayHandler)
        self.mock_address = mock_url.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.step = ""
        self.captured: list[Captured] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class RelayHandler(BaseHTTPRequestHandler):
    server: Recorder

    def do_GET(self) -> None:
        self.send_error(404)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        mock = http.client.HTTPConnection(self.server.mock_address, timeout=30)
        mock.request("POST", self.path, body, dict(self.headers))
        answer = mock.getresponse()
        uses_beta = "anthropic-beta" in self.headers
        self.server.captured.append(Captured(self.server.step, self.path, uses_beta, json.loads(body), answer.status))
        self.send_response(answer.status)
        self.send_header("content-type", answer.headers["content-type"])
        self.end_headers()
        self.wfile.write(answer.read())
        mock.close()

    def log_message(self, format: str, *args: Any) -> None:
        pass
