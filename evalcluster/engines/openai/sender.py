"""This module sends a request to an OpenAI-compatible server, with the official client."""

import asyncio
import os
import re
import time
from contextlib import suppress
from typing import Any

import httpx2
import openai

from evalcluster.calls import RAW, Generate
from evalcluster.completions import status_of
from evalcluster.config.model import ModelSettings
from evalcluster.engines.openai.options import OpenAIClientArguments
from evalcluster.engines.server_faults import ConnectionFault, ServerResponse
from evalcluster.errors import describe
from evalcluster.models.servers import client_variables, home_url, remember_secrets_of
from evalcluster.privacy import environment, is_loopback

_SECONDS_TO_CONNECT = 30.0
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)

# The server's tokenizer is unknown, so whatever is shaped like a control token is broken up.
_CONTROL_TOKEN = re.compile(
    r"<(?=\|\w{1,40}\|?>|\w{1,40}\|>|\uff5c|/?s>|(?:start|end)_of_turn>|[be]os>)"
)


class RequestSender:
    """A request sender posts requests to a model's server, and never retries one.

    Its caller must keep no more than `concurrency` requests in flight.
    """

    def __init__(self, model: ModelSettings) -> None:
        arguments, self._extra_body = OpenAIClientArguments.of(model)
        self._model, self._timeout = model, arguments.timeout
        key = os.environ.get(model.api_key_env or "", "").strip()
        remember_secrets_of(model)
        may_use_proxy = not is_loopback(model.base_url or "")
        # Each call in flight has a client, and so a connection, to itself. A shared client would
        # check every one of its connections twice for each call.
        with environment(dict.fromkeys(() if model.base_url == home_url() else client_variables())):
            tls = httpx2.create_ssl_context()
            self._idle_clients = [
                openai.AsyncOpenAI(
                    base_url=model.base_url,
                    api_key=key or "none",
                    # The client's own timeouts restart at each byte, and its own retries would
                    # resend requests that may have been billed.
                    timeout=httpx2.Timeout(
                        None, connect=min(arguments.timeout / 2, _SECONDS_TO_CONNECT)
                    ),
                    max_retries=0,
                    http_client=openai.DefaultAsyncHttpxClient(
                        follow_redirects=False, verify=tls, trust_env=may_use_proxy
                    ),
                )
                for _ in range(arguments.concurrency)
            ]

    async def send(self, request: Generate, options: dict[str, Any]) -> ServerResponse:
        """Send a request to the server once.

        The body is posted as plain JSON, since the typed methods of OpenAI's client, such as
        `chat.completions.create`, take far more CPU time.
        """
        turns = [
            {"role": role, "content": _CONTROL_TOKEN.sub("<\u200b", text)}
            for role, text in request.messages
        ]
        body = options | {"model": self._model.path}
        if turns[0]["role"] == RAW:
            path, body["prompt"] = "/completions", turns[0]["content"]
            if "top_logprobs" in body:
                body["logprobs"] = body.pop("top_logprobs")
        else:
            path, body["messages"] = "/chat/completions", turns
            if "top_logprobs" in body:
                body["logprobs"] = True
        client = self._idle_clients.pop()
        started = time.perf_counter()
        try:
            async with asyncio.timeout(self._timeout):
                response = await client.post(
                    path,
                    cast_to=httpx2.Response,
                    body=body | self._extra_body,
                    # An administrator's key is never sent.
                    options={"security": {"bearer_auth": True}},
                )
        except openai.APIStatusError as error:
            response = error.response
        except TimeoutError:
            told = f"The call timed out. Raise model.{self._model.name}.engine_args.timeout."
            return ServerResponse(0, told, ConnectionFault.TIMED_OUT)
        except openai.APIConnectionError as error:
            sent = not isinstance(error.__cause__, _NEVER_SENT)
            told = f"The connection failed. {describe(error.__cause__ or error)}"
            fault = ConnectionFault.DROPPED if sent else ConnectionFault.UNREACHABLE
            return ServerResponse(0, told, fault)
        finally:
            self._idle_clients.append(client)
        return _decoded(response, time.perf_counter() - started)


def _decoded(response: httpx2.Response, seconds: float) -> ServerResponse:
    try:
        body = response.json()
    except ValueError:
        body = response.text
    retry_after = 0.0
    for header, unit in (("retry-after", 1), ("retry-after-ms", 0.001)):
        with suppress(ValueError):  # A date is not read, and the usual backoff applies.
            retry_after = max(0.0, float(response.headers.get(header, "")) * unit)
    status = status_of(response.status_code, body)
    return ServerResponse(status, body, seconds=seconds, retry_after=retry_after)
