"""A web server on the loopback interface that misbehaves on demand."""

import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        content, script = self.server.content, self.server.script
        action = script.pop(0) if script else "serve"
        self.server.requests.append((self.path, self.headers.get("Range")))
        self.server.agents.add(self.headers.get("User-Agent"))
        if isinstance(action, int):
            self.send_response(action)
            self.send_header("Retry-After", self.server.retry_after)
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        wanted = action != "ignore range" and re.match(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        start, stop = (
            (int(wanted[1]), min(int(wanted[2] or len(content)) + 1, len(content))) if wanted else (0, len(content))
        )
        self.send_response(416 if start >= len(content) else 206 if wanted else 200)
        if wanted:
            self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{len(content)}")
        self.send_header("Content-Length", str(stop - start))
        self.end_headers()
        body = bytes(stop - start) if action == "corrupt" else content[start:stop]
        with suppress(ConnectionError):
            self.wfile.write(body[: len(body) // 2] if action in ("cut", "stall") else body)
        if action == "stall":
            time.sleep(2)


@contextmanager
def web_server(content, script=(), retry_after="0"):
    """Serves `content` at every path. `script` answers the first requests, each with a status or a fault."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.content, server.script, server.requests = content, list(script), []
        server.agents, server.retry_after = set(), retry_after
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
