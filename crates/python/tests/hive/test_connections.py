"""A metastore that is down, hangs, or is secured."""

import contextlib
import socket
import threading
import time

import pytest


class Proxy:
    """Stands before the metastore, and passes bytes on while `is_open` is set."""

    def __init__(self, uris):
        self.target = ("127.0.0.1", int(uris.rpartition(":")[2]))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.uris = f"thrift://127.0.0.1:{self.listener.getsockname()[1]}"
        self.is_open = threading.Event()
        self.is_open.set()
        self.clients = []
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            client, _ = self.listener.accept()
            self.clients.append(client)
            server = socket.create_connection(self.target)
            for ends in [(client, server), (server, client)]:
                threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.is_open.wait()
                sink.sendall(data)

    def hang_up(self):
        while self.clients:
            self.clients.pop().shutdown(socket.SHUT_RDWR)


@pytest.fixture
def down():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unheard.getsockname()[1]}"


def test_one_that_is_down_is_named(down, start_firesteel):
    with start_firesteel(f"thrift://{down}") as ours:
        assert f"cannot reach the Hive metastore at {down}: Connection refused" in ours.refusal("SHOW TABLES")
        assert ours.sql("SELECT 1") == [(1,)]


def test_the_next_one_stands_in(down, spark, start_firesteel):
    with start_firesteel(f"thrift://{down},{spark.python('uris')}") as ours:
        assert ours.sql("SHOW DATABASES") == spark.sql("SHOW DATABASES")


def test_one_that_wants_kerberos_is_recognized(spark, start_firesteel):
    with start_firesteel(spark.python("serve(thrift.transport.TSaslServerTransport.Factory())")) as ours:
        assert "without Kerberos" in ours.refusal("SHOW TABLES")


def test_a_restart_goes_unnoticed_and_a_hang_is_soon_an_error(spark, start_firesteel):
    proxy = Proxy(spark.python("uris"))
    with start_firesteel(proxy.uris) as ours:
        ours.sql("CREATE DATABASE proxied")
        proxy.hang_up()
        ours.sql("CREATE TABLE proxied.t AS SELECT 1 AS n")

        proxy.is_open.clear()
        start = time.monotonic()
        assert "gave no answer in 15 seconds" in ours.refusal("SELECT * FROM proxied.t")
        assert time.monotonic() - start < 45

        proxy.is_open.set()
        assert ours.rows("proxied.t") == [(1,)]
