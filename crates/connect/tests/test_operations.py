"""Queries that are cut off, sent twice, interrupted or too large."""

import socket
import threading
import uuid

import grpc
import pytest
from pyspark.errors import PySparkException
from pyspark.sql.connect import functions as F
from pyspark.sql.connect import plan, proto

ENDLESS = "SELECT sum(id % 7) FROM range(0, 1000000000000000, 1, 4)"


class CuttingProxy:
    """Passes connections on, and cuts each once it has carried `limit` bytes to the client."""

    def __init__(self, port, limit):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.cuts = 0
        threading.Thread(target=self.accept, args=(port, limit), daemon=True).start()

    def accept(self, port, limit):
        while True:
            client = self.listener.accept()[0]
            server = socket.create_connection(("127.0.0.1", port))
            threading.Thread(target=self.copy, args=(client, server, float("inf")), daemon=True).start()
            threading.Thread(target=self.copy, args=(server, client, limit), daemon=True).start()

    def copy(self, source, target, limit):
        try:
            while limit > 0 and (data := source.recv(65536)):
                target.sendall(data)
                limit -= len(data)
            self.cuts += limit <= 0
            source.shutdown(socket.SHUT_RDWR)
            target.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass


def request_for(spark, command=None, relation=None):
    request = spark.client._execute_plan_request_with_metadata()
    request.operation_id = str(uuid.uuid4())
    request.request_options.add().reattach_options.reattachable = True
    request.plan.CopyFrom(proto.Plan(command=command) if command else proto.Plan(root=relation))
    return request


def append_to(spark, path):
    write = plan.WriteOperation(spark.range(5)._plan)
    write.path, write.mode = path, "append"
    return request_for(spark, command=write.command(spark.client))


def test_a_result_arrives_whole_over_streams_that_are_cut(serve):
    server = serve()
    proxy = CuttingProxy(server.port, limit=3 << 20)
    table = server.session(port=proxy.port).range(1_500_000).toArrow()
    assert table["id"].to_pylist() == list(range(1_500_000))
    assert proxy.cuts >= 3


def test_a_write_that_is_sent_again_runs_once(serve):
    spark = serve().session()
    stub = spark.client._stub
    request = append_to(spark, "out")
    cut = stub.ExecutePlan(request)
    next(cut)
    cut.cancel()
    assert list(stub.ExecutePlan(request))[-1].HasField("result_complete")
    ids = {"session_id": request.session_id, "user_context": request.user_context, "operation_id": request.operation_id}
    stub.ReleaseExecute(proto.ReleaseExecuteRequest(release_all={}, **ids))
    with pytest.raises(grpc.RpcError, match="OPERATION_ABANDONED"):
        list(stub.ExecutePlan(request))
    assert spark.read.parquet("out").count() == 5


def test_a_restarted_server_makes_new_writes_and_knows_no_old_session(serve):
    server = serve("--conf", "spark.firesteel.runId=same")
    old = server.session()
    old.range(5).write.mode("append").parquet("out")
    server.stop()
    server.start(server.port)
    with pytest.raises(PySparkException, match="SESSION_CHANGED"):
        old.range(5).write.mode("append").parquet("out")
    new = server.session()
    new.range(5).write.mode("append").parquet("out")
    assert new.read.parquet("out").count() == 10


def test_an_interrupt_cancels_only_what_it_names_and_a_write_leaves_nothing(serve, wait_until, in_background):
    server = serve("--master", "local[2]")
    spark = server.session()

    def tagged(tag, action):
        spark.addTag(tag)
        action()

    query = in_background(tagged, "query", lambda: spark.sql(ENDLESS).collect())
    write = in_background(tagged, "write", lambda: spark.sql(ENDLESS).write.parquet("out"))
    wait_until(lambda: spark.interruptTag("query"))
    assert query.exception(60).getCondition() == "OPERATION_CANCELED"
    assert not write.done()
    wait_until(spark.interruptAll)
    assert write.exception(60).getCondition() == "OPERATION_CANCELED"
    assert not (server.folder / "out").exists()
    assert spark.range(3).count() == 3


def test_a_plan_that_is_too_deep_or_too_large_is_refused(serve):
    spark = serve().session()
    execute = spark.client._channel.unary_stream("/spark.connect.SparkConnectService/ExecutePlan")

    def field(number, content):
        length, size = bytearray(), len(content)
        while size >= 128:
            length.append(size & 127 | 128)
            size >>= 7
        return bytes([number << 3 | 2, *length, size]) + content

    def filters(depth):
        relation = spark.range(1)._plan.plan(spark.client).SerializeToString()
        condition = field(2, F.lit(True).to_plan(spark.client).SerializeToString())
        for _ in range(depth):
            relation = field(4, field(1, relation) + condition)
        return spark.client._execute_plan_request_with_metadata().SerializeToString() + field(3, field(1, relation))

    responses = [proto.ExecutePlanResponse.FromString(response) for response in execute(filters(300))]
    assert sum(response.arrow_batch.row_count for response in responses) == 1
    with pytest.raises(grpc.RpcError, match="more than 2000 calls deep"):
        list(execute(filters(20_000)))
    doubled = spark.range(1).select(*[F.lit(n) for n in range(50)]).localCheckpoint()
    for step in range(20):
        doubled.createOrReplaceTempView(f"v{step}")
        try:
            doubled = spark.sql(f"SELECT * FROM v{step} UNION ALL SELECT * FROM v{step}")
        except PySparkException as error:
            assert error.getCondition() == "FIRESTEEL_LIMIT_EXCEEDED"
            break
    else:
        pytest.fail("a plan of a million leaves was not refused")
    options = [("grpc.max_send_message_length", -1), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(spark.client._builder.endpoint, options) as channel:
        analyze = channel.unary_unary("/spark.connect.SparkConnectService/AnalyzePlan")
        with pytest.raises(grpc.RpcError, match="too large"):
            analyze(bytes(129 << 20))


def test_a_long_error_arrives_whole(serve):
    spark = serve().session()
    with pytest.raises(PySparkException) as raised:
        spark.range(1).select(F.raise_error(F.lit("é" * 5000 + "end"))).collect()
    assert raised.value.getCondition() == "USER_RAISED_EXCEPTION"
    assert "é" * 5000 + "end" in raised.value.getMessage()
