"""Sessions of one server, and who may reach it."""

import os
import signal
import subprocess
from pathlib import Path

import grpc
import pytest
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql.connect import functions as F
from pyspark.sql.connect import proto

SECRET = "hunter2"


def cache_some_megabytes(spark):
    frame = spark.range(0, 100_000, 1, 2).select(F.sha2(F.col("id").cast("string"), 256).alias("text"))
    assert frame.cache().count() == 100_000
    return frame


def test_sessions_share_tables_and_global_views_and_nothing_else(serve):
    server = serve()
    one, other = server.session(), server.session()
    one.conf.set("spark.sql.ansi.enabled", False)
    one.range(1).createTempView("own")
    one.range(2).createGlobalTempView("shared")
    one.range(3).write.saveAsTable("stored")
    assert other.conf.get("spark.sql.ansi.enabled") == "true"
    with pytest.raises(AnalysisException, match="TABLE_OR_VIEW_NOT_FOUND"):
        other.table("own").count()
    assert (other.table("global_temp.shared").count(), other.table("stored").cache().count()) == (2, 3)
    kept = other.table("stored").cache()
    assert kept.count() == 3
    one.range(1).write.insertInto("stored")
    assert (other.table("stored").count(), kept.count()) == (4, 4)


def test_an_overwrite_does_not_undo_what_another_session_has_appended(serve):
    server = serve()
    one, other = server.session(), server.session()
    one.range(3).write.parquet("out")
    read = one.read.parquet("out")
    assert read.count() == 3
    other.range(2).write.mode("append").parquet("out")
    with pytest.raises(PySparkException, match="has changed since"):
        read.write.mode("overwrite").parquet("out")
    assert other.read.parquet("out").count() == 5


def test_a_short_query_is_not_held_up_by_another_session(serve, wait_until, in_background):
    server = serve("--master", "local[2]")
    busy, other = server.session(), server.session()
    # It would take hours, in tasks of a moment each.
    long = in_background(busy.range(0, 10**11, 1, 50_000).filter("id % 1000000 = 0").write.parquet, "out")
    wait_until(lambda: any(path.is_file() for path in server.folder.glob("out/**/*")))
    assert in_background(other.range(3).count).result(60) == 3
    assert not long.done()


def test_a_failing_query_fails_alone(serve):
    server = serve("--master", "local-cluster[1,1,128]")
    one, other = server.session(), server.session()
    kept = cache_some_megabytes(other)
    with pytest.raises(PySparkException, match="FIRESTEEL_VALUE_TOO_LARGE"):
        one.range(2).select(F.repeat(F.col("id").cast("string"), 2_000_000_000)).collect()
    assert (one.range(3).count(), kept.distinct().count()) == (3, 100_000)


def test_the_server_outlasts_more_crashes_of_executors_than_a_job_would(serve):
    server = serve("--master", "local-cluster[1,1,256]")
    frame = cache_some_megabytes(server.session())
    for _ in range(6):
        tasks = Path(f"/proc/{server.process.pid}/task").glob("*/children")
        (executor,) = [int(pid) for children in tasks for pid in children.read_text().split()]
        os.kill(executor, signal.SIGKILL)
        assert frame.filter("text > '0'").count() == 100_000


def test_rows_are_freed_by_unpersist_by_a_dropped_checkpoint_and_by_the_end_of_a_session(serve, wait_until):
    server = serve()
    spark = server.session()
    frame = cache_some_megabytes(spark)
    assert server.scratch_bytes() > 1 << 20
    frame.unpersist()
    wait_until(lambda: server.scratch_bytes() == 0)
    checkpoint = frame.localCheckpoint()
    assert checkpoint.count() == 100_000 and server.scratch_bytes() > 1 << 20
    del checkpoint
    wait_until(lambda: server.scratch_bytes() == 0)
    cache_some_megabytes(spark).createTempView("kept")
    spark.stop()
    wait_until(lambda: server.scratch_bytes() == 0)


def test_an_idle_session_is_ended_and_freed(serve, wait_until):
    server = serve("--idle-timeout", "3s")
    spark = server.session()
    cache_some_megabytes(spark)
    assert server.scratch_bytes() > 1 << 20
    wait_until(lambda: server.scratch_bytes() == 0)
    with pytest.raises(PySparkException, match="SESSION_CLOSED"):
        spark.range(1).count()


def test_a_client_learns_neither_the_environment_nor_the_secrets_of_the_server(serve):
    key = "spark.hadoop.fs.s3a.secret.key"
    stores = [f"{key}={SECRET}", "spark.hadoop.fs.s3a.access.key=id", "spark.hadoop.fs.s3a.endpoint=http://127.0.0.1:9"]
    spark = serve(*(f"--conf={setting}" for setting in stores), PLAIN=SECRET).session()
    spark.conf.set("indirect", "${env:PLAIN}")
    for variable in ["env:PLAIN", "indirect", key, f"spark:{key}", f"hiveconf:{key}"]:
        with pytest.raises(PySparkException, match="is not set"):
            spark.sql(f"SET leaked = ${{{variable}}}")
    told = [spark.conf.get(key), spark.conf.getAll, spark.sql(f"SET {key}").collect()]
    told.append(spark.read.schema("line string").csv("/proc/self/environ").collect())
    assert SECRET not in repr(told)
    with pytest.raises(PySparkException, match="a session cannot set"):
        spark.conf.set("spark.hadoop.fs.s3a.endpoint", "http://127.0.0.1:10")


def test_a_token_is_needed_if_the_server_has_one(serve):
    server = serve(SPARK_CONNECT_AUTHENTICATE_TOKEN=SECRET)
    assert server.session(f";token={SECRET}").range(3).count() == 3
    for options in ["", ";token=wrong"]:
        with pytest.raises(PySparkException, match="the token is missing or wrong"):
            server.session(options).range(3).count()


@pytest.fixture
def tls(tmp_path):
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    files = ["-keyout", tmp_path / "key.pem", "-out", tmp_path / "cert.pem"]
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files], check=True)
    return ["--tls-cert", f"{tmp_path}/cert.pem", "--tls-key", f"{tmp_path}/key.pem"]


def test_off_loopback_the_server_insists_on_a_token_and_tls(tls):
    token = {"SPARK_CONNECT_AUTHENTICATE_TOKEN": SECRET}
    for flags, environment, lacks in [([], {}, "a token and TLS"), ([], token, "TLS"), (tls, {}, "a token")]:
        command = [os.environ["FIRESTEEL"], "connect", "--bind-address", "0.0.0.0", *flags]
        ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60, check=False)
        assert ended.returncode == 1 and ended.stderr.endswith(f"the server needs {lacks}\n")


def test_with_tls_the_server_speaks_nothing_else(serve, tls, tmp_path):
    server = serve(*tls, SPARK_CONNECT_AUTHENTICATE_TOKEN=SECRET)
    request = proto.AnalyzePlanRequest(session_id="0" * 32, spark_version={})
    ask = {"metadata": [("authorization", f"Bearer {SECRET}")], "timeout": 60}
    address, options = f"localhost:{server.port}", [("grpc.enable_http_proxy", 0)]
    trusted = grpc.ssl_channel_credentials((tmp_path / "cert.pem").read_bytes())
    with grpc.secure_channel(address, trusted, options) as channel:
        assert proto.SparkConnectServiceStub(channel).AnalyzePlan(request, **ask).spark_version.version == "4.3.0"
    with grpc.insecure_channel(address, options) as channel, pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
        proto.SparkConnectServiceStub(channel).AnalyzePlan(request, **ask)
