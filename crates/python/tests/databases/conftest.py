"""The two servers, real Spark with Debian's JDBC drivers, and Firesteel. `FIRESTEEL` names the program to test."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from engine_process import EngineProcess
from servers import ACCOUNT, MariaDb, Postgres, make_certificates

PROGRAM = str(Path(__file__).with_name("engine.py"))
DRIVERS = "/usr/share/java/postgresql.jar:/usr/share/java/mariadb-java-client.jar"
SMALL_SPARK = f"""--master local[1] --driver-class-path {DRIVERS} --conf spark.ui.enabled=false
    --conf spark.ui.showConsoleProgress=false --conf spark.driver.host=127.0.0.1 --conf spark.sql.codegen.wholeStage=false
    --driver-java-options '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC' pyspark-shell"""
TABLE_NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def folder():
    """Outside pytest's own folders, which the servers' account cannot enter."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        if ACCOUNT:
            shutil.chown(name, ACCOUNT["user"])
        make_certificates(Path(name))
        yield Path(name)


@pytest.fixture(scope="session")
def postgres(folder):
    with Postgres(folder) as server:
        yield server


@pytest.fixture(scope="session")
def mariadb(folder):
    with MariaDb(folder) as server:
        yield server


@pytest.fixture(params=["postgres", "mariadb"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def table():
    """A name that no table has yet."""
    return f"t{next(TABLE_NUMBERS)}"


@pytest.fixture(scope="session")
def spark(folder):
    with EngineProcess([sys.executable, PROGRAM], folder, PYSPARK_SUBMIT_ARGS=SMALL_SPARK) as engine:
        yield engine


@pytest.fixture(scope="session")
def ours(folder):
    flags = [
        "--master",
        "local[2,4]",
        "--packages",
        "org.postgresql:postgresql:42.7.4,com.mysql:mysql-connector-j:9.1.0",
    ]
    flags += ["--jars", "/usr/share/java/mariadb-java-client.jar"]
    with EngineProcess([os.environ["FIRESTEEL"], "spark-submit", *flags, PROGRAM], folder) as engine:
        yield engine


def sql_options(options):
    return "OPTIONS (" + ", ".join(f"{key} '{value}'" for key, value in options.items()) + ")"


def sql_command(script, *flags):
    return [os.environ["FIRESTEEL"], "sql", "--format=csv", *flags, "-e", script]


def run_sql(script, *flags, **environment):
    """Runs `firesteel sql` to its end."""
    command = sql_command(script, *flags)
    return subprocess.run(
        command, capture_output=True, text=True, timeout=60, check=False, env=os.environ | environment
    )
