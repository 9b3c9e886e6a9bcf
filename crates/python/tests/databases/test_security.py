"""TLS, and where a password may be seen."""

import os
import subprocess

import pytest
from conftest import run_sql, sql_options
from engine_process import Refused
from pyspark.sql.connect.session import SparkSession
from servers import PASSWORD

IS_ENCRYPTED = {
    "postgresql": "SELECT ssl AS e FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
    "mysql": "SELECT variable_value <> '' AS e FROM information_schema.session_status WHERE variable_name = 'Ssl_cipher'",
}


def outcome(ours, server, host, parameters, **more):
    url = server.url(parameters.replace("DIR", str(server.folder)), host)
    try:
        [(is_encrypted,)] = ours("rows(read(o))", o=server.options(url=url, query=IS_ENCRYPTED[server.name], **more))
    except Refused as error:
        return str(error)
    return "encrypted" if is_encrypted else "plain"


@pytest.mark.parametrize(
    ("host", "parameters", "expected"),
    [
        ("127.0.0.1", "", "encrypted"),
        ("127.0.0.1", "sslmode=disable", "plain"),
        ("127.0.0.1", "sslmode=require&sslrootcert=DIR/other.crt", "encrypted"),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=DIR/ca.crt", "encrypted"),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=DIR/other.crt", "UnknownIssuer"),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=DIR/ca.crt", "not valid for name"),
        ("127.0.0.1", "ssl=true&sslrootcert=DIR/ca.crt", "not valid for name"),
        ("127.0.0.1", "ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", "encrypted"),
        ("localhost", "sslmode=verify-full&sslrootcert=DIR/ca.crt", "encrypted"),
        ("localhost", "sslmode=verify-full&sslrootcert=DIR/server.crt", "encrypted"),
        ("localhost", "sslmode=verify-full&sslrootcert=system", "UnknownIssuer"),
        ("localhost", "sslmode=verify-full&sslrootcert=DIR/absent.crt", "absent.crt for TLS"),
        ("localhost", "user=certified", "requires a valid client certificate"),
        ("localhost", "user=certified&sslcert=DIR/certified.crt&sslkey=DIR/certified.key", "encrypted"),
    ],
)
def test_tls_to_postgres(ours, postgres, host, parameters, expected):
    assert expected in outcome(ours, postgres, host, parameters)


@pytest.mark.parametrize(
    ("host", "parameters", "expected"),
    [
        ("127.0.0.1", "", "encrypted"),
        ("127.0.0.1", "useSSL=false", "plain"),
        ("127.0.0.1", "sslMode=DISABLED", "plain"),
        ("127.0.0.1", "sslMode=REQUIRED", "encrypted"),
        ("127.0.0.1", "useSSL=true&verifyServerCertificate=true", "UnknownIssuer"),
        ("localhost", "sslMode=VERIFY_CA&serverSslCert=DIR/other.crt", "UnknownIssuer"),
        ("localhost", "sslMode=VERIFY_CA&serverSslCert=DIR/ca.crt", "encrypted"),
        ("127.0.0.1", "sslMode=VERIFY_CA&serverSslCert=DIR/ca.crt", "not valid for name"),
        ("127.0.0.1", "sslMode=VERIFY_IDENTITY&serverSslCert=DIR/ca.crt", "not valid for name"),
        ("localhost", "useSSL=true&serverSslCert=DIR/ca.crt", "encrypted"),
    ],
)
def test_tls_to_mariadb(ours, mariadb, host, parameters, expected):
    assert expected in outcome(ours, mariadb, host, parameters)


def test_a_url_for_mariadbs_driver_has_its_defaults(ours, mariadb):
    o = mariadb.options(url=mariadb.url().replace("mysql", "mariadb"), query=IS_ENCRYPTED["mysql"])
    assert ours("rows(read(o))", o=o) == [(0,)]
    assert "UnknownIssuer" in ours.refusal("rows(read(o))", o=o | {"useSsl": "true"})


@pytest.mark.parametrize("place", ["option", "url", "login", "variable", "string"])
def test_a_password_is_shown_nowhere(postgres, table, tmp_path, place):
    postgres.sql(f"CREATE TABLE {table} (n int PRIMARY KEY)")
    options = {
        "option": postgres.options(),
        "string": postgres.options(),
        "url": {"url": postgres.url(f"user=app&password={PASSWORD}")},
        "login": {"url": postgres.url(host=f"app:{PASSWORD}@127.0.0.1")},
        "variable": postgres.options(password="${env:DB_PASSWORD}"),
    }[place]
    create = f"CREATE TABLE t USING jdbc {sql_options(options | {'dbtable': table})}"
    if place == "string":
        create = f'EXECUTE IMMEDIATE "{create}"'
    script = f"""{create};
        SHOW CREATE TABLE t; DESCRIBE EXTENDED t; EXPLAIN SELECT * FROM t WHERE n = 5;
        INSERT INTO t VALUES (1); INSERT INTO t VALUES (1)"""
    flags = [
        "--conf=spark.log.level=TRACE",
        "--conf=spark.eventLog.enabled=true",
        f"--conf=spark.eventLog.dir={tmp_path}",
    ]
    command = [os.environ["FIRESTEEL"], "sql", *flags, "-e", script]

    environment = os.environ | {"DB_PASSWORD": PASSWORD}
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False, env=environment)

    events = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert "USING jdbc" in ended.stdout and "INSERT INTO t" in events
    assert "Key (n)=(1) already exists" in ended.stderr, ended.stderr
    assert "hunter2" not in ended.stdout + ended.stderr + events


def test_a_stored_catalog_takes_no_table_of_a_database(postgres, tmp_path):
    options = sql_options(postgres.options(query="SELECT 1 AS n"))
    flags = ["--conf=spark.sql.catalogImplementation=hive", f"--conf=spark.sql.warehouse.dir={tmp_path}"]

    assert "use a temporary view" in run_sql(f"CREATE TABLE t USING jdbc {options}", *flags).stderr
    script = f"CREATE TEMPORARY VIEW v USING jdbc {options}; CREATE TABLE t AS SELECT * FROM v; SELECT * FROM t"
    assert run_sql(script, *flags).stdout == "n\n1\n"
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_guest_needs_a_password_of_its_own(postgres, table):
    command = [os.environ["FIRESTEEL"], "connect", "--port=0", f"--conf=db.password={PASSWORD}"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"PGPASSWORD": PASSWORD}
    ) as server:
        try:
            address = next(word for word in server.stdout.readline().split() if word.startswith("sc://"))
            guest = SparkSession(address)
            guest.range(3).write.jdbc(postgres.url(), table, properties=postgres.options())
            assert guest.read.jdbc(postgres.url(), table, properties=postgres.options()).count() == 3
            with pytest.raises(Exception, match="password missing"):
                guest.read.jdbc(postgres.url(), table, properties={"user": "app"}).count()
            borrowed = sql_options(postgres.options(dbtable=table, password="${db.password}"))
            with pytest.raises(Exception, match="is not set"):
                guest.sql(f"CREATE TEMPORARY VIEW v USING jdbc {borrowed}")
            guest.stop()
        finally:
            server.kill()
