"""One kept-alive HTTP connection to a server on loopback."""

import json
import time
from http.client import HTTPConnection, HTTPResponse
from typing import Any

from .options import BenchError, ensure

Json = dict[str, Any]

# Servers close a connection that idles for some seconds.
LONGEST_IDLE = 2.0


def encode(body: object) -> bytes:
    return body if isinstance(body, bytes) else json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode()


class Client:
    def __init__(self, port: int, token: str | None = None) -> None:
        self.port = port
        self.headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._connection = HTTPConnection("127.0.0.1", port, timeout=300)
        self._used_at = time.monotonic()

    def open(self, method: str, path: str, body: object = None, accept: str = "*/*") -> HTTPResponse:
        if time.monotonic() - self._used_at > LONGEST_IDLE:
            self._connection.close()
        self._used_at = time.monotonic()
        try:
            payload = None if body is None else encode(body)
            self._connection.request(method, path, payload, self.headers | {"Accept": accept})
            response = self._connection.getresponse()
        except OSError:
            self._connection.close()
            raise
        if response.status >= 300:
            raise BenchError(f"{method} {path} answered {response.status}: {response.read()[:600]!r}")
        return response

    def timed(self, method: str, path: str, body: object = None) -> tuple[float, bytes]:
        """The seconds up to the answer's last byte, without Python's work on the JSON, and the answer."""
        payload = None if body is None else encode(body)
        started = time.perf_counter()
        answer = self.open(method, path, payload).read()
        seconds = time.perf_counter() - started
        # A batch answers 200 even when some of its records are bad.
        is_partial = b'"rejected":[{' in answer[:200] or b'"rejectedSpans"' in answer[:200]
        ensure(not is_partial, f"{method} {path} rejected records: {answer[:400]!r}")
        return seconds, answer

    def seconds(self, method: str, path: str, body: object = None) -> float:
        return self.timed(method, path, body)[0]

    def json(self, method: str, path: str, body: object = None) -> Json:
        answer: Json = json.loads(self.timed(method, path, body)[1])
        return answer
