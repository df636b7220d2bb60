"""A site to run in a sandbox: it shows each request, and echoes short WebSocket messages."""

import base64
import hashlib
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Site(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_HEAD(self):
        self.answer(b"")

    def do_POST(self):
        self.answer(self.rfile.read(int(self.headers["Content-Length"])))

    def do_GET(self):
        key = self.headers["Sec-WebSocket-Key"]
        if not key:
            self.answer(f"the site got {self.path}".encode())
            return
        digest = hashlib.sha1((key + WEBSOCKET_GUID).encode()).digest()
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "websocket")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest).decode())
        self.end_headers()
        self.close_connection = True
        while len(head := self.rfile.read(6)) == 6:
            masked = self.rfile.read(head[1] & 0x7F)
            text = bytes(byte ^ head[2 + at % 4] for at, byte in enumerate(masked))
            self.wfile.write(bytes([head[0], len(text)]) + text)


server = ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Site)
print("listening", flush=True)
server.serve_forever()
