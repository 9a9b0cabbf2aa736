"""Fixtures for a real MinIO on loopback, behind a proxy that can misbehave.

`bucket` is a fresh bucket. The environment then leads s3:// and gs:// URLs through `bucket.proxy`,
which is also the fixture `proxy`. `bucket.direct` is the endpoint without the proxy.
"""

import contextlib
import hashlib
import hmac
import http.client
import http.server
import os
import random
import socket
import subprocess
import threading
import time
import urllib.parse
import uuid
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest

MINIO = Path(__file__).parents[3] / ".cache" / "minio" / "bin" / "minio"
KEY, SECRET = "dummykey", "dummysecret"
BLOCK = 1 << 16


@dataclass
class Request:
    """What the proxy has seen of a request. `sent` and `received` count the bodies' bytes."""

    method: str
    path: str
    headers: dict
    fault: str | None = None
    status: int = 0
    sent: int = 0
    received: int = 0


class Proxy(http.server.ThreadingHTTPServer):
    """Forwards to MinIO, and keeps `requests`.

    The faults are "503", "cut-request" and "cut-reply" (in mid-body), "drop-reply" (once MinIO
    has acted) and "strip-condition" (If-None-Match). `before`, if set, is called with each request
    first, and may block.
    """

    request_queue_size = 128

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.upstream = upstream
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.before = None
        self.lock = threading.Lock()
        self.reset()

    def reset(self):
        """Forgets the faults and the requests."""
        self.rules, self.requests = [], []

    def fail(self, fault, times=1, method=None, path="", skip=0, chance=1.0):
        """Gives a fault to the requests with that method and with `path` in theirs.

        The first `skip` of them are spared, and `chance` is the share of the rest that get it.
        With `times=None` there is no end to it.
        """
        assert fault in ("503", "cut-request", "cut-reply", "drop-reply", "strip-condition")
        draws = random.Random(len(self.rules))

        def rule(request):
            nonlocal times, skip
            if method not in (None, request.method) or path not in request.path or times == 0:
                return None
            skip -= 1
            if skip >= 0 or draws.random() >= chance:
                return None
            times = times and times - 1
            return fault

        self.rules.append(rule)

    @property
    def sent(self):
        return sum(request.sent for request in self.requests)

    @property
    def received(self):
        return sum(request.received for request in self.requests)

    @property
    def faults(self):
        return [request.fault for request in self.requests if request.fault]


class Forwarder(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        with contextlib.suppress(OSError, http.client.HTTPException):  # either side may hang up
            super().handle()

    def forward(self):
        request = Request(
            self.command, self.path, {name.lower(): value for name, value in self.headers.items()}
        )
        if self.server.before:
            self.server.before(request)
        with self.server.lock:
            request.fault = next(filter(None, (rule(request) for rule in self.server.rules)), None)
            self.server.requests.append(request)
        size = int(request.headers.get("content-length", 0))
        if request.fault == "503":
            self.rfile.read(size)
            request.status = 503
            self.send_response(503)
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        headers = {name: value for name, value in request.headers.items() if name != "expect"}
        if request.fault == "strip-condition" and headers.pop("if-none-match", None):
            headers = signed(
                self.command, self.path, headers
            )  # the old signature covered the condition
        self.close_connection = True  # unless the whole reply gets through
        with contextlib.closing(
            http.client.HTTPConnection(self.server.upstream, timeout=120)
        ) as upstream:
            upstream.putrequest(self.command, self.path, skip_host=True, skip_accept_encoding=True)
            for name, value in headers.items():
                upstream.putheader(name, value)
            upstream.endheaders()
            limit = size // 2 if request.fault == "cut-request" else size
            while block := self.rfile.read(min(BLOCK, limit - request.sent)):
                request.sent += len(block)
                with contextlib.suppress(
                    ConnectionError
                ):  # MinIO may refuse before it has read the body
                    upstream.send(block)
            if request.fault != "cut-request" and request.sent == size:
                self.relay(request, upstream.getresponse())

    def relay(self, request, reply):
        request.status = reply.status
        chunked = reply.read() if reply.length is None else None
        size = reply.length if chunked is None else len(chunked)
        if request.fault == "drop-reply" or (request.fault == "cut-reply" and not size):
            return
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        if chunked is not None:
            self.send_header("Content-Length", str(size))
        self.end_headers()
        limit = size // 2 if request.fault == "cut-reply" else size
        while block := (chunked or b"")[request.received : limit] or reply.read(
            min(BLOCK, limit - request.received)
        ):
            request.received += len(block)
            self.wfile.write(block)
        self.close_connection = request.received < size

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward


def signed(method, target, headers):
    """The headers, whose names are in lower case, with a signature by the dummy key."""
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    headers = {"x-amz-content-sha256": "UNSIGNED-PAYLOAD", **headers, "x-amz-date": stamp}
    names = sorted(name for name in headers if name == "host" or name.startswith("x-amz-"))
    path, _, query = target.partition("?")
    query = urllib.parse.urlencode(
        sorted(urllib.parse.parse_qsl(query, True)), quote_via=urllib.parse.quote
    )
    lines = [f"{name}:{headers[name]}" for name in names]
    canonical = "\n".join(
        [method, path, query, *lines, "", ";".join(names), headers["x-amz-content-sha256"]]
    )
    scope = f"{stamp[:8]}/us-east-1/s3/aws4_request"
    text = f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
    key = f"AWS4{SECRET}".encode()
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    credential = f"Credential={KEY}/{scope}, SignedHeaders={';'.join(names)}, Signature={key.hex()}"
    return {**headers, "authorization": f"AWS4-HMAC-SHA256 {credential}"}


class Bucket:
    """A bucket at `url`. Its methods go straight to MinIO, past the proxy."""

    def __init__(self, address, proxy):
        self.address, self.proxy = address, proxy
        self.name = f"test-{uuid.uuid4().hex[:12]}"
        self.url = f"s3://{self.name}"
        self.direct = f"http://{address}"

    def call(self, method, key="", body=None, headers=None, **query):
        target = urllib.parse.quote(f"/{self.name}/{key}") + "?" + urllib.parse.urlencode(query)
        with contextlib.closing(
            http.client.HTTPConnection(self.address, timeout=120)
        ) as connection:
            connection.request(
                method,
                target,
                body,
                signed(method, target, {"host": self.address, **(headers or {})}),
            )
            reply = connection.getresponse()
            data = reply.read()
        assert reply.status < 300, data
        return data

    def put(self, key, data):
        """Stores bytes or text, and returns their URL."""
        self.call("PUT", key, data.encode() if isinstance(data, str) else data)
        return f"{self.url}/{key}"

    def get(self, key):
        return self.call("GET", key)

    def delete(self, key):
        self.call("DELETE", key)

    def sizes(self, prefix=""):
        """The size of each object, by key."""
        found, query = {}, {"list-type": 2, "prefix": prefix}
        while True:
            page = ElementTree.fromstring(self.call("GET", **query))
            for item in page.findall("{*}Contents"):
                found[item.findtext("{*}Key")] = int(item.findtext("{*}Size"))
            if page.findtext("{*}IsTruncated") != "true":
                return found
            query["continuation-token"] = page.findtext("{*}NextContinuationToken")

    def uploads(self, key):
        """The number of multipart uploads of a key that are neither complete nor aborted."""
        return len(
            ElementTree.fromstring(self.call("GET", uploads="", prefix=key)).findall("{*}Upload")
        )


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """The address of a MinIO server."""
    assert MINIO.exists(), "run make test-integration, which installs MinIO"
    folder = tmp_path_factory.mktemp("minio")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {
        "ROOT_USER": KEY,
        "ROOT_PASSWORD": SECRET,
        "UPDATE": "off",
        "BROWSER": "off",
        "CI_CD": "on",
    }
    environment = {"HOME": str(folder), "PATH": os.defpath} | {
        f"MINIO_{k}": v for k, v in settings.items()
    }
    command = [MINIO, "server", "--quiet", "--address", address, folder / "data"]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + 60
            while not is_ready(address):
                assert server.poll() is None and time.monotonic() < deadline, (
                    folder / "log"
                ).read_text()
                time.sleep(0.05)
            yield address
        finally:
            server.kill()


def is_ready(address):
    with (
        contextlib.suppress(OSError),
        contextlib.closing(http.client.HTTPConnection(address, timeout=5)) as connection,
    ):
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    return False


@pytest.fixture
def proxy(minio, monkeypatch):
    """The proxy, with an environment that leads to it and has none of the user's AWS settings."""
    with Proxy(minio) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        for name in [name for name in os.environ if name.startswith(("AWS_", "GS_"))]:
            monkeypatch.delenv(name)
        for name, value in {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_ENDPOINT_URL": server.url,
            "STORAGE_EMULATOR_HOST": server.url,
        }.items():
            monkeypatch.setenv(name, value)
        yield server
        server.shutdown()


@pytest.fixture
def bucket(minio, proxy):
    made = Bucket(minio, proxy)
    made.call("PUT")
    yield made
    made.call("DELETE", headers={"x-minio-force-delete": "true"})
