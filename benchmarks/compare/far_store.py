"""An S3 server on loopback, and a proxy that makes it seem far away."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from measuring import ROOT

Address = tuple[str, int]
BUCKET = "data"
KEY = "bench-key"
SECRET = "bench-secret"
# Each part of SeaweedFS has its gRPC port this far above its HTTP port.
GRPC_OFFSET = 10_000


def reserve_ports(part: str, stack: ExitStack) -> int:
    """Holds a part's two ports on 127.0.0.1. The parts meet at sockets in /tmp that are named after the ports alone."""
    while True:
        port: int = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        with suppress(OSError, OverflowError):
            stack.enter_context(socket.create_server(("127.0.0.1", port + GRPC_OFFSET)))
            for name in (f"{part}-{port}", f"{part}-grpc-{port + GRPC_OFFSET}"):
                stack.callback(Path(f"/tmp/seaweedfs-{name}.sock").unlink, missing_ok=True)
            return port


def send(server: Address, method: str, path: str, body: bytes = b"") -> None:
    connection = http.client.HTTPConnection(*server, timeout=60)
    try:
        connection.request(method, quote(path), body)
        response = connection.getresponse()
        if response.status != 200:
            raise OSError(f"{method} {path}: {response.status} {response.read()!r}")
    finally:
        connection.close()


def wait_for(server: Address) -> None:
    deadline = time.monotonic() + 120
    while True:
        try:
            return send(server, "GET", "/")
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


@contextmanager
def seaweedfs(contents: Path) -> Iterator[Address]:
    """A server whose one bucket has a copy of a folder."""
    tools = subprocess.run([ROOT / "scripts/testcluster", "bin"], check=True, text=True, stdout=subprocess.PIPE).stdout
    weed = shutil.which("weed") or shutil.which("weed", path=tools.strip())
    if not weed:
        raise SystemExit("the section s3 needs SeaweedFS's weed, which `scripts/testcluster install` installs")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=contents.parent)))
        identities = [
            {"name": "bench", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]},
            {"name": "anonymous", "actions": ["List", "Write"]},
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        # The reserved ports are free on a loopback address of this process's own.
        _, high, middle, low = os.getpid().to_bytes(4, "big")
        host = f"127.{64 + high}.{middle}.{low}"
        ports = {part: reserve_ports(part, stack) for part in ("master", "s3", "filer", "volume")}
        command = [weed, "server", "-dir=.", f"-ip={host}", f"-ip.bind={host}", "-master.telemetry=false"]
        command += ["-master.volumeSizeLimitMB=256", "-volume.max=64", "-s3", "-s3.config=s3.json"]
        command += [f"-s3.ip.bind={host}", "-s3.port.iceberg=0", *(f"-{it}.port={ports[it]}" for it in ports)]
        quiet = subprocess.DEVNULL
        process = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet))
        stack.callback(process.kill)
        server = (host, ports["s3"])
        wait_for(server)
        shell = [weed, "shell", f"-master={host}:{ports['master']}"]
        subprocess.run(shell, input=f"s3.bucket.create -name {BUCKET}\n", text=True, check=True, capture_output=True)
        for file in filter(Path.is_file, contents.rglob("*")):
            send(server, "PUT", f"/{BUCKET}/{file.relative_to(contents)}", file.read_bytes())
        yield server


class DelayingProxy:
    """Holds up each request before it passes it on. Bandwidth is not limited.

    It parses nothing: on an HTTP/1.1 connection, the first bytes that the client sends after an answer start a request.
    """

    def __init__(self, server: Address, delay_seconds: float) -> None:
        self.server = server
        self.delay_seconds = delay_seconds
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self.pass_requests, args=[self.listener.accept()[0]], daemon=True).start()

    def pass_requests(self, client: socket.socket) -> None:
        with client, socket.create_connection(self.server) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            is_between_requests = threading.Event()
            is_between_requests.set()
            answers = threading.Thread(
                target=self.pass_answers, args=[server, client, is_between_requests], daemon=True
            )
            answers.start()
            with suppress(OSError):
                while received := client.recv(1 << 16):
                    if is_between_requests.is_set():
                        is_between_requests.clear()
                        time.sleep(self.delay_seconds)
                    server.sendall(received)
            with suppress(OSError):
                server.shutdown(socket.SHUT_RDWR)
            answers.join()

    @staticmethod
    def pass_answers(server: socket.socket, client: socket.socket, is_between_requests: threading.Event) -> None:
        buffer = memoryview(bytearray(1 << 18))
        with suppress(OSError):
            while length := server.recv_into(buffer):
                is_between_requests.set()
                client.sendall(buffer[:length])
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
