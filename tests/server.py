"""An OpenAI-compatible server on loopback whose replies and faults are scripted."""

import json
import math
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

#: With this answer, the server takes the request and then closes the connection.
DROPPED = (None, None)


class Trickle(str):
    """A body of this class is sent a byte at a time, with a pause after each."""


def completion(text="[[A]]", tokens=None, finish="stop", model=None, read=100, **message):
    """`tokens` gives each token's options, the written one first. `read` counts the prompt."""
    places = [
        [{"token": token, "logprob": math.log(p)} for token, p in options.items()]
        for options in tokens or []
    ]
    logprobs = {"content": [options[0] | {"top_logprobs": options} for options in places]}
    choice = {"message": {"content": text, **message}, "finish_reason": finish}
    usage = {"prompt_tokens": read, "completion_tokens": 10, "total_tokens": read + 10}
    choices = [choice | {"logprobs": logprobs if tokens else None}]
    return 200, {"choices": choices, "usage": usage, "model": model}


def refusal(status, message, headers=None, **fields):
    return status, {"error": {"message": message, **fields}}, headers or {}


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        #: From a request's body to a status, a body and perhaps headers.
        self.answer = lambda body: completion()
        #: This function gives the entries of the list of models. By default there is no such list.
        self.models = None
        self.requests, self.at_once, self.most_at_once = [], 0, 0
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def in_turn(self, *answers):
        """The last one stands."""
        waiting = list(answers)
        self.answer = lambda body: waiting.pop(0) if len(waiting) > 1 else waiting[0]

    def handle_error(self, request, client_address):
        """A client that timed out has gone."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        models = self.server.models
        self._send(*((200, {"data": models()}) if models else refusal(404, "Not found")))

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            seen = {"path": self.path, "headers": str(self.headers), "time": time.monotonic()}
            server.requests.append(body | seen)
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
        status, content, *headers = server.answer(body)
        with server.lock:
            server.at_once -= 1
        if status:
            self._send(status, content, *headers)

    def _send(self, status, content, *headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if not isinstance(content, Trickle):
            text = content if isinstance(content, str) else json.dumps(content)
            self.wfile.write(text.encode())
            return
        for character in content:
            self.wfile.write(character.encode())
            time.sleep(0.05)

    def log_message(self, *_):
        pass
