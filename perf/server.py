"""This module is an OpenAI-compatible server that answers every request after a fixed delay.

The server does as little else as it can, so that the timings against it are those of its clients.
"""

import asyncio
import json
import re
import socket
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

SECONDS_PER_CALL = 0.05
MODEL = "judge"


@dataclass(frozen=True)
class Server:
    """A server is the address of a running instance of this module."""

    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"

    def floor(self, calls: int, concurrency: int) -> float:
        """Return the seconds that the calls take from bare sockets, which no client can beat."""
        body = json.dumps({"model": MODEL, "messages": [{"role": "user", "content": "x" * 500}]})
        request = f"POST /v1/chat/completions HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        remaining = iter(range(calls))

        async def call_in_turn() -> None:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            for _ in remaining:
                writer.write(request.encode())
                await _read_message(reader)
            writer.close()

        async def call_all() -> None:
            await asyncio.gather(*(call_in_turn() for _ in range(concurrency)))

        started = time.perf_counter()
        asyncio.run(call_all())
        return time.perf_counter() - started


@contextmanager
def running_server() -> Iterator[Server]:
    """Run the server on loopback in a process of its own, which ends when this process does."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        command = [sys.executable, "-m", __name__, str(listener.fileno())]
        root = Path(__file__).parents[1]
        with subprocess.Popen(
            command, cwd=root, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]
        ):
            yield Server(listener.getsockname()[1])


def verdict_for(prompt: str) -> str:
    """Return the server's reply to a prompt. The reply is arbitrary, and always the same."""
    return f"[[{'AB'[zlib.crc32(prompt.encode()) % 2]}]]"


def _completion(request: bytes) -> bytes:
    prompt = json.loads(request)["messages"][-1]["content"]
    message = {"role": "assistant", "content": verdict_for(prompt)}
    completion = {
        "id": "chatcmpl-0",
        "object": "chat.completion",
        "created": 0,
        "model": MODEL,
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 125, "completion_tokens": 3, "total_tokens": 128},
    }
    return json.dumps(completion).encode()


async def _read_message(reader: asyncio.StreamReader) -> bytes:
    """Read one HTTP request or response, and return its body."""
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"(?i)content-length: *(\d+)", head)
    return await reader.readexactly(int(length[1]) if length else 0)


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Answer the requests on one connection until the client closes it."""
    with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
        while True:
            body = _completion(await _read_message(reader))
            await asyncio.sleep(SECONDS_PER_CALL)
            head = (
                b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
            )
            writer.write(head % len(body) + body)
    writer.close()


async def _serve(listener: socket.socket) -> None:
    await asyncio.start_server(_answer, sock=listener, backlog=1024)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_serve(socket.socket(fileno=int(sys.argv[1]))))
