"""A stand-in that lists keys as S3 does. MinIO drops a doubled slash from a key, so it cannot hold these."""

import contextlib
import http.server
import threading
from urllib.parse import parse_qsl, urlsplit


def _entry(key, prefix, delimiter):
    name, slash, _ = key.removeprefix(prefix).partition("/")
    if delimiter and slash:
        return f"<CommonPrefixes><Prefix>{prefix}{name}/</Prefix></CommonPrefixes>"
    return f"<Contents><Key>{key}</Key><Size>1</Size></Contents>"


@contextlib.contextmanager
def serving(keys):
    """Yields its endpoint. It has one bucket, named `bucket`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path.removeprefix("/bucket")[1:] in ("", *keys) else 404)
            self.end_headers()

        def do_GET(self):
            query = dict(parse_qsl(urlsplit(self.path).query))
            prefix = query.get("prefix", "")
            entries = sorted({_entry(key, prefix, query.get("delimiter")) for key in keys if key.startswith(prefix)})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
