"""An input channel that asks in this terminal. doc/channels.md has the contract.

    CHANNEL_TOKEN=some-secret python3 examples/channel.py 8765

To use a chat service instead, post to it in `announce`, and call `answer` when a reply comes.
"""

import hmac
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

AUTHORIZATION = f"Bearer {os.environ['CHANNEL_TOKEN']}".encode()
questions: dict[str, dict[str, Any]] = {}


def announce(question: dict[str, Any]) -> None:
    # The text comes from a model, so it must not reach the terminal as control codes.
    text = "\n".join([question["question"], *(f"- {it}" for it in question["choices"])])
    print("".join(c if c.isprintable() or c == "\n" else "?" for c in text), flush=True)


def answer(text: str) -> None:
    """Answers the oldest open question."""
    question = next((it for it in list(questions.values()) if "answer" not in it), None)
    if question and (text in question["choices"] or (text and question["allowFreeform"])):
        question["answer"] = text
    else:
        print("That answers no open question.", flush=True)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        if self.is_authorized():
            question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            questions[f"/{question['requestId']}"] = question
            announce(question)
            self.reply(202, {"status": "pending", "pollUrl": f"/{question['requestId']}"})

    def do_GET(self) -> None:
        if not self.is_authorized():
            return
        question = questions.get(self.path)
        if question and "answer" in question:
            text = question["answer"]
            is_free = text not in question["choices"]
            self.reply(200, {"status": "completed", "answer": text, "wasFreeform": is_free})
        else:
            self.reply(200 if question else 404, {"status": "pending"})

    def do_DELETE(self) -> None:
        if self.is_authorized():
            if questions.pop(self.path, None):
                print("That question is withdrawn.", flush=True)
            self.reply(200, {})

    def is_authorized(self) -> bool:
        fits = hmac.compare_digest(self.headers.get("Authorization", "").encode(), AUTHORIZATION)
        if not fits:
            self.reply(401, {})
        return fits

    def reply(self, status: int, body: dict[str, Any]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}/ask", flush=True)
    for line in sys.stdin:
        answer(line.strip())
