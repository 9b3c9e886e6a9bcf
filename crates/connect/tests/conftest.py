"""A `firesteel connect` server for each test that asks, and stock clients of it."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyspark.sql.connect.session import SparkSession


class Server:
    def __init__(self, folder, arguments, environment, port=0):
        self.folder = folder
        self.sessions = []
        self.command = [os.environ["FIRESTEEL"], "connect", "--conf", "spark.ui.enabled=false", *arguments]
        self.command += ["--conf", f"spark.local.dir={folder}/scratch"]
        self.environment = {**os.environ, **environment}
        (folder / "scratch").mkdir(exist_ok=True)
        self.start(port)

    def start(self, port):
        command = [*self.command, "--port", str(port)]
        self.process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline().rsplit(b":", 1)[1])

    def stop(self):
        self.process.terminate()
        self.process.wait(timeout=60)

    def session(self, options="", port=None):
        session = SparkSession.builder.remote(f"sc://localhost:{port or self.port}/{options}").create()
        self.sessions.append(session)
        return session

    def scratch_bytes(self):
        # A file may vanish while it is listed.
        command = ["find", self.folder / "scratch", "-type", "f", "-printf", "%s\n"]
        sizes = subprocess.run(command, capture_output=True, check=False)
        return sum(map(int, sizes.stdout.split()))


@pytest.fixture
def serve(tmp_path):
    servers = []

    def serve(*arguments, **environment):
        servers.append(Server(tmp_path, arguments, environment))
        return servers[-1]

    yield serve
    for server in servers:
        for session in server.sessions:
            session.stop()
        server.stop()


@pytest.fixture
def wait_until():
    def wait_until(holds):
        deadline = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.05)

    return wait_until


@pytest.fixture
def in_background():
    threads = ThreadPoolExecutor()
    yield threads.submit
    # What still runs is cancelled when its session stops.
    threads.shutdown(wait=False)
