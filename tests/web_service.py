"""A web service on loopback, which answers from routes and records every request."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


class Answer(NamedTuple):
    body: object = b""  # anything but bytes or text is sent as JSON
    status: int = 200  # 0 drops the connection
    headers: dict = {}


class WebService(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, tls=None, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://{host}:{self.server_port}"
        self.routes, self.requests = {}, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def on(self, route, *answers):
        """`route` is a regex for "METHOD /path". The last answer repeats, and may be a function."""
        self.routes[route] = list(answers)

    def sent(self, route):
        return [each for each in self.requests if re.fullmatch(route, f"{each.method} {each.path}")]

    def answer(self, request):
        self.requests.append(request)
        for route, answers in self.routes.items():
            if re.fullmatch(route, f"{request.method} {request.path}"):
                found = answers.pop(0) if answers[1:] else answers[0]
                found = found(request) if callable(found) else found
                return found if isinstance(found, Answer) else Answer(found)
        return Answer({"error": {"code": 404, "message": f"No route for {request.path}"}}, 404)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        parts = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers.get("Transfer-Encoding") and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        query = dict(parse_qsl(parts.query))
        request = Request(self.command, unquote(parts.path), query, self.headers, body)
        body, status, headers = self.server.answer(request)
        if not status:
            return
        kind = "text/html; charset=utf-8" if isinstance(body, str) else "application/octet-stream"
        if not isinstance(body, str | bytes):
            body, kind = json.dumps(body), "application/json"
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *arguments):
        pass
