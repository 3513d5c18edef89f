"""A file server on loopback with range requests, which can demand a login or fail."""

import base64
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, (path, _, query) = self.server, self.path.partition("?")
        user = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        server.requests += 1
        data, status = b"", server.fault(self) or (401 if server.login not in (None, user, query) else 200)
        if status == 200:
            data = Path(server.folder, path.lstrip("/")).read_bytes()
            if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
                data, status = data[int(wanted[1]) : int(wanted[2]) + 1], 206
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        if self.command == "GET":
            server.sent += len(data)
            self.wfile.write(data)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder):
    """Set `login` to "user:password" or a query, and `fault` to a function from a request to a status or None."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.login, server.fault, server.requests = folder, None, lambda request: None, 0
        server.sent = 0
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def everything_stored(folder):
    """Every file's bytes, with tables unpacked."""
    import polars as pl

    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return "".join(repr(pl.read_parquet(f).rows() if f.suffix == ".parquet" else f.read_bytes()) for f in files)
