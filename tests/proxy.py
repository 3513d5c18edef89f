"""A loopback proxy that holds or loses chosen replies, for any browser."""

import http.client
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Fault:
    """Applies to requests whose "METHOD /path" matches, until it is ended."""

    pattern: str
    reaches_server: bool
    holds: bool
    hits: int = 0
    ended: threading.Event = field(default_factory=threading.Event)

    def end(self):
        self.ended.set()


class Proxy(ThreadingHTTPServer):
    """`port_behind()` gives the server's port. The proxy's own stays the same when that changes with a restart."""

    request_queue_size = 128

    def __init__(self, port_behind):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port_behind, self.faults, self.requests = port_behind, [], []
        self.address = f"http://127.0.0.1:{self.server_port}/"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def hold_replies(self, pattern):
        """The server acts at once, and the browser hears of it when the fault ends."""
        return self._add(Fault(pattern, reaches_server=True, holds=True))

    def hold_requests(self, pattern):
        return self._add(Fault(pattern, reaches_server=False, holds=True))

    def drop_replies(self, pattern):
        return self._add(Fault(pattern, reaches_server=True, holds=False))

    def drop_requests(self, pattern):
        return self._add(Fault(pattern, reaches_server=False, holds=False))

    def _add(self, fault):
        self.faults.append(fault)
        return fault

    def __exit__(self, *exception):
        self.port_behind = None  # What is still held must not reach the next test.
        for fault in self.faults:
            fault.end()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def _relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        line = f"{self.command} {self.path}"
        self.server.requests.append(line)
        faults = (each for each in self.server.faults if not each.ended.is_set() and re.match(each.pattern, line))
        fault, reply = next(faults, None), None
        with suppress(OSError, http.client.HTTPException):  # Either end may be gone: the connection just closes.
            if fault:
                reply = self._ask(body) if fault.reaches_server else None
                fault.hits += 1
                if not fault.holds:
                    return
                fault.ended.wait()
            self._answer(*reply or self._ask(body))

    do_GET = do_POST = do_PUT = do_DELETE = _relay

    def _ask(self, body):
        if self.server.port_behind is None:
            raise ConnectionRefusedError
        connection = http.client.HTTPConnection("127.0.0.1", self.server.port_behind())
        try:
            connection.request(self.command, self.path, body or None, dict(self.headers))
            reply = connection.getresponse()
            return reply, reply.read()
        finally:
            connection.close()

    def _answer(self, reply, content):
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() not in ("connection", "transfer-encoding"):
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)
