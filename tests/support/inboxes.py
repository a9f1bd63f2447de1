"""A web server and a mail server on loopback, which keep what they are sent."""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from support.broker import free_port


class Webhook(ThreadingHTTPServer):
    """It answers with `status`, once `open` is set. Only what it has taken is in `requests`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.status, self.attempts, self.requests, self.open = 200, 0, [], threading.Event()
        self.open.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def messages(self, path="/"):
        return [json.loads(body) for place, _, body in list(self.requests) if place == path]

    def titles(self, path="/"):
        return [message["title"] for message in self.messages(path)]

    def __exit__(self, *error):
        self.open.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.attempts += 1
        server.open.wait()
        if (status := server.status) == 200:
            server.requests.append((self.path, self.headers, body))
        self.send_response(status)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Mailbox:
    def __init__(self):
        self.mails, port = [], free_port()
        self.url = f"mailto://127.0.0.1:{port}?from=daemon@lab.example&to=staff@lab.example"
        self._server = Controller(
            self, hostname="127.0.0.1", port=port, server_hostname="lab.example", ready_timeout=60
        )

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *error):
        self._server.stop()
