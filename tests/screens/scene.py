"""A scene is a project, a prompt and the model's replies. A server on loopback plays the replies."""

import json
import threading
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

SCENES = Path(__file__).parent.parent / "fixtures" / "screens"
CHARACTERS_A_DELTA = 5


@dataclass
class Scene:
    prompt: str
    files: dict[str, str]
    rounds: list[dict[str, Any]]

    @staticmethod
    def load(name: str) -> "Scene":
        data = tomllib.loads((SCENES / f"{name}.toml").read_text())
        return Scene(data["prompt"], data.get("files", {}), data["rounds"])

    def chunks(self, request: bytes) -> Iterator[dict[str, Any]]:
        """The stream of Chat Completions that answers this request."""
        number = sum(message["role"] == "assistant" for message in json.loads(request)["messages"])
        text, calls = self.rounds[number].get("says", ""), self.rounds[number].get("calls", [])
        for start in range(0, len(text), CHARACTERS_A_DELTA):
            yield {"choices": [{"index": 0, "delta": {"content": text[start : start + CHARACTERS_A_DELTA]}}]}
        for index, call in enumerate(calls):
            arguments = json.dumps({key: value for key, value in call.items() if key != "tool"})
            function = {"name": call["tool"], "arguments": arguments}
            delta = {"tool_calls": [{"index": index, "id": f"c{number}_{index}", "function": function}]}
            yield {"choices": [{"index": 0, "delta": delta}]}
        yield {
            "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": {"prompt_tokens": len(request) // 4, "completion_tokens": len(text) // 4},
        }

    @contextmanager
    def served(self) -> Iterator[str]:
        """Serves the replies, and gives the base URL."""
        scene = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                chunks = scene.chunks(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                for data in [*map(json.dumps, chunks), "[DONE]"]:
                    self.wfile.write(f"data: {data}\n\n".encode())

            def log_message(self, format: str, *args: object) -> None:
                """Keeps the requests off the terminal."""

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/v1"
            finally:
                server.shutdown()
