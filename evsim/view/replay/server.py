"""The server of live mode. It listens on this machine only, and answers only to its token."""

import secrets
import sys
import webbrowser
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any
from urllib.parse import parse_qs

from evsim.files.formats import from_json, to_json
from evsim.files.writing import write_text
from evsim.model.errors import EvsimError
from evsim.study.failure import explain_error
from evsim.view.replay.frames import pack
from evsim.view.replay.live import Live
from evsim.view.replay.page import render

HOST = "127.0.0.1"
_HTML, _JSON = "text/html; charset=utf-8", "application/json; charset=utf-8"
_BINARY = "application/octet-stream"
_MOST_BYTES = 2**20  # In a request.
# What each field of a request is: its name for people, its type, and that of its items.
_FIELDS: dict[str, tuple[str, Any, Any]] = {
    "parameters": ("an object of texts", dict, str | int | float),
    "engines": ("a list of names", list, str),
    "measures": ("a list of names, or null", list | None, str),
    "region": ("four numbers, or null", list | None, int | float),
    **dict.fromkeys(("seed", "step", "session", "until"), ("a number", int | float | str, None)),
}


class Server(ThreadingHTTPServer):
    """Threads carry the requests. The model runs in the thread that calls `serve`, so that Ctrl-C
    reaches it.
    """

    def __init__(self, live: Live, port: int) -> None:
        try:
            super().__init__((HOST, port), _Handler)
        except OSError as error:
            raise EvsimError(f"Cannot listen on port {port}. {error.strerror}.") from None
        self.live, live.token = live, secrets.token_urlsafe()
        self.url = f"http://{HOST}:{self.server_port}/?token={live.token}"
        self.jobs: SimpleQueue[tuple[str, Any, Future[tuple[int, bytes]]] | None] = SimpleQueue()

    def serve(self) -> None:
        """Until `stop` or Ctrl-C."""
        Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        try:
            while job := self.jobs.get():
                path, request, reply = job
                reply.set_result(self._answer(path, request))
        finally:
            self.shutdown()
            self.server_close()

    def stop(self) -> None:
        self.jobs.put(None)

    @contextmanager
    def opened_in_browser(self) -> Iterator[None]:
        """Any user can read the browser's command line, so the token goes in a private file."""
        with TemporaryDirectory() as private:
            forward = f'<meta http-equiv="refresh" content="0;url={self.url}">'
            write_text(file := Path(private, "evsim.html"), f"<!doctype html>{forward}")
            webbrowser.open(file.as_uri())
            yield

    def _answer(self, path: str, request: Any) -> tuple[int, bytes]:
        if path == "/":
            return 200, render(self.live.describe()).encode()
        try:
            action = self.live.start if path == "/start" else self.live.advance
            return 200, pack(action(request))
        except Exception as error:
            return 400, to_json({"error": explain_error(error)}).encode()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 60  # Seconds, after which a silent client loses its thread.

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if not self._is_allowed(parse_qs(query).get("token", [""])[0]):
            return
        if path == "/":
            self._pass_on("/", None, _HTML)
        else:
            self._refuse(404, "There is only the page, at /.")

    def do_POST(self) -> None:
        if not self._is_allowed(self.headers.get("X-Evsim-Token", "")):
            return
        if self.path not in ("/start", "/advance", "/session"):
            return self._refuse(404, "The requests are /start, /advance and /session.")
        request = None
        with suppress(ValueError):
            if 0 <= (length := int(self.headers.get("Content-Length", ""))) <= _MOST_BYTES:
                request = from_json(self.rfile.read(length))
        if not isinstance(request, dict):
            return self._refuse(400, "A request is one shallow JSON object, of at most 1 MB.")
        for name, (words, kind, item) in _FIELDS.items():
            if name in request and not _is(request[name], kind, item):
                return self._refuse(400, f"In a request, {name} is {words}.")
        if self.path == "/session":  # It does not wait for the model.
            return self._send(200, to_json({"session": self.server.live.session}).encode(), _JSON)
        self._pass_on(self.path, request, _JSON if self.path == "/start" else _BINARY)

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal is for the model's own prints."""

    def _is_allowed(self, token: str) -> bool:
        """Every user of the machine can reach the port, and so can any site in the browser."""
        # Another site's name can be made to resolve to this machine.
        local = self.headers.get("Host", "").partition(":")[0].lower() in (HOST, "localhost")
        allowed = local and secrets.compare_digest(token.encode(), self.server.live.token.encode())
        if not allowed:
            self._refuse(403, "Open the whole address that evsim view --live last printed.")
        return allowed

    def _pass_on(self, path: str, request: Any, kind: str) -> None:
        self.server.jobs.put((path, request, reply := Future[tuple[int, bytes]]()))
        self._send(*reply.result(), kind)

    def _refuse(self, status: int, reason: str) -> None:
        self._send(status, to_json({"error": reason}).encode(), _JSON)

    def _send(self, status: int, body: bytes, kind: str) -> None:
        with suppress(ConnectionError):  # The tab was closed.
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.send_header("Referrer-Policy", "no-referrer")
            self.end_headers()
            self.wfile.write(body)


def _is(value: Any, kind: Any, item: Any) -> bool:
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        return False
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, kind) and all(isinstance(each, item) for each in items)
