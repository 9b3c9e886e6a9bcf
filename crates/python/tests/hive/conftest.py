"""One real Spark, which also serves the metastore, and one Firesteel. `FIRESTEEL` names the program to test."""

import itertools
import os
import sys
from pathlib import Path

import pytest
from engine_process import EngineProcess, Refused

PROGRAM = str(Path(__file__).with_name("engine.py"))
DATABASE_NUMBERS = itertools.count()


class Engine(EngineProcess):
    def python(self, expression):
        return self(expression)

    def sql(self, statement):
        return self.python(f"[tuple(row) for row in spark.sql({statement!r}).collect()]")

    def run(self, script):
        """Statements end with a semicolon and a line break. One that starts with `spark.` is Python."""
        for statement in filter(None, map(str.strip, script.split(";\n"))):
            if statement.startswith("spark."):
                self.python(f"({statement})")
            else:
                self.sql(statement)

    def observe(self, table):
        return self.python(f"observe({table!r})")

    def rows(self, table):
        self.sql(f"REFRESH TABLE {table}")
        return sorted(self.sql(f"SELECT * FROM {table}"), key=repr)

    def refusal(self, statement):
        with pytest.raises(Refused) as raised:
            self.run(statement)
        return raised.value.args[0]


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("engines")


@pytest.fixture(scope="session")
def spark(folder):
    with Engine([sys.executable, PROGRAM], folder) as engine:
        yield engine


@pytest.fixture(scope="session")
def start_firesteel(folder):
    return lambda uris, *flags: Engine([os.environ["FIRESTEEL"], "spark-submit", *flags, PROGRAM, uris], folder)


@pytest.fixture(scope="session")
def ours(spark, start_firesteel):
    with start_firesteel(spark.python("uris")) as engine:
        yield engine


@pytest.fixture
def new_database(spark, ours):
    """Has an engine make a database, which both then use."""

    def make(maker):
        name = f"db{next(DATABASE_NUMBERS)}"
        maker.sql(f"CREATE DATABASE {name}")
        spark.sql(f"USE {name}")
        ours.sql(f"USE {name}")
        return name

    return make


@pytest.fixture
def database(new_database, spark):
    return new_database(spark)
