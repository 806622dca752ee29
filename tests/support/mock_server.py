"""A server on this machine that speaks OpenAI's protocol, and answers sums with Python's own arithmetic."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from helpers import PythonTree


def prompt_of(body):
    return body["messages"][-1]["content"] if "messages" in body else body["prompt"]


def true_answer(body):
    question = prompt_of(body).split("\n")[-1].removeprefix("What is ").partition("?")[0]
    return str(PythonTree(re.sub(r"[$=]", "", question)).value)


def completion(body, text, finish_reason="stop"):
    said = {"message": {"role": "assistant", "content": text}} if "messages" in body else {"text": text}
    return {"model": body["model"], "choices": [{"index": 0, **said, "finish_reason": finish_reason}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.requests.append({"path": self.path, "headers": self.headers, "body": body})
            number = len(self.server.requests)
        status, response, *headers = self.server.respond(body, number)
        content = (response if isinstance(response, str) else json.dumps(response)).encode()
        with suppress(ConnectionError):  # the client has stopped waiting
            self.send_response(status)
            usual = [("Content-Type", "application/json"), ("Content-Length", len(content)), ("retry-after-ms", 1)]
            for name, value in (*usual, *headers):
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def do_GET(self):
        """llama.cpp's /props."""
        settings = {"temperature": 0.8, "top_k": 40, "top_p": 0.949999988, "min_p": 0.05, "repeat_penalty": 1.0}
        self.send_response(200 if self.path == "/props" else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"default_generation_settings": {"params": settings}}).encode())

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """Replace `respond(body, number)`, which returns a status, a response and any further headers."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.lock = threading.Lock()

    def respond(self, body, number):
        return 200, completion(body, true_answer(body))


@contextmanager
def serving():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
