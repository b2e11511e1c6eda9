"""A mail server on port 2525 and a webhook on port 8025, for a lab host. Each message becomes a line of /tmp/received.

The webhook's path /hung never answers, and any path answers 503 while /tmp/webhook-down exists.
"""

import email
import email.policy
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller


def note(**message):
    with open("/tmp/received", "a") as file:
        file.write(json.dumps(message) + "\n")


class Mailbox:
    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        parts = {part.get_content_subtype(): part.get_content() for part in mail.walk() if not part.is_multipart()}
        note(to=",".join(envelope.rcpt_tos), title=mail["Subject"], body=parts["plain"], html=parts.get("html", ""))
        return "250 OK"


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        content = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.startswith("/hung"):
            threading.Event().wait()
        is_down = os.path.exists("/tmp/webhook-down")
        if not is_down:
            note(to="webhook", title=content["title"], body=content["message"])
        self.send_response(503 if is_down else 200)
        self.end_headers()


if __name__ == "__main__":
    Controller(Mailbox(), hostname="0.0.0.0", port=2525, server_hostname="mail", ready_timeout=60).start()
    server = ThreadingHTTPServer(("", 8025), Webhook)
    open("/tmp/received", "w").close()
    server.serve_forever()
