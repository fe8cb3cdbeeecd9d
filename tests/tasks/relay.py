"""Carries a confined agent's requests to the model. It counts them, keeps them, and alone holds the key."""

import http.client
import json
import socket
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import SplitResult

# The agent reaches these two of the server's paths, and nothing else.
CHAT, MODELS = "/v1/chat/completions", "/v1/models"


@dataclass
class Endpoint:
    url: SplitResult
    model: str
    key: str | None = None
    max_tokens: int | None = None

    def connection(self):
        kind = http.client.HTTPSConnection if self.url.scheme == "https" else http.client.HTTPConnection
        return kind(self.url.netloc)


class Relay:
    def __init__(self, port, endpoint, max_rounds, folder):
        self.requests = []
        self.is_over_limit = False
        self.trouble = None  # Why the model could not be reached.
        self._port, self._endpoint, self._max_rounds, self._folder = port, endpoint, max_rounds, folder
        self._upstreams = []
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        """Also hangs up on the model, or it would go on writing for a run that has ended."""
        for each in [self._port, *self._upstreams]:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._port.accept(), daemon=True).start()

    def _serve(self, connection, address):
        with connection, suppress(OSError, http.client.HTTPException):
            Client(connection, address, self)

    def chat(self, client):
        request = json.loads(client.rfile.read(int(client.headers["Content-Length"])))
        if len(self.requests) >= self._max_rounds:
            self.is_over_limit = True
            return
        if self._endpoint.max_tokens:
            request.pop("max_completion_tokens", None)
            request["max_tokens"] = self._endpoint.max_tokens
        self.requests.append(request)
        stem = self._folder / f"{len(self.requests):02}"
        stem.with_suffix(".request.json").write_text(json.dumps(request, indent=1))
        with stem.with_suffix(".response.txt").open("wb", buffering=0) as copy:
            self.forward(client, json.dumps(request), copy.write)

    def forward(self, client, body=None, keep=lambda data: None):
        headers = {"Content-Type": "application/json"}
        if self._endpoint.key:
            headers["Authorization"] = f"Bearer {self._endpoint.key}"
        path = self._endpoint.url.path.rstrip("/") + client.path.removeprefix("/v1")
        with closing(self._endpoint.connection()) as upstream:
            try:
                upstream.request(client.command, path, body, headers)
            except OSError as error:
                self.trouble = f"can't reach {self._endpoint.url.geturl()}: {error}"
                return
            self._upstreams.append(upstream.sock)
            response = upstream.getresponse()
            client.send_response(response.status)
            client.send_header("Content-Type", response.getheader("Content-Type", "text/plain"))
            client.end_headers()
            while data := response.read1():
                keep(data)
                client.wfile.write(data)


class Client(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.chat(self) if self.path == CHAT else self.send_error(404)

    def do_GET(self):
        self.server.forward(self) if self.path == MODELS else self.send_error(404)

    def log_message(self, *_):
        pass
