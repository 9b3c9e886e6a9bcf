"""A session, of Spark or of Firesteel, in a process of its own that evaluates the expressions that it is sent."""

import os
import pickle
import subprocess
import sys

import pytest


class Refused(Exception):
    pass


class EngineProcess:
    def __init__(self, command, folder, **more):
        settings = {"TZ": "Europe/Berlin", "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable} | more
        self.process = subprocess.Popen(
            command, cwd=folder, env=os.environ | settings, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()

    def __call__(self, expression, **names):
        pickle.dump((expression, names), self.process.stdin)
        self.process.stdin.flush()
        value, error = pickle.load(self.process.stdout)
        if error is not None:
            raise Refused(error, expression[:300])
        return value

    def refusal(self, expression, **names):
        with pytest.raises(Refused) as raised:
            self(expression, **names)
        return raised.value.args[0]


def serve(names, answers):
    """The other end. `names` are those that an expression may use."""
    while sys.stdin.buffer.peek(1):
        try:
            expression, arguments = pickle.load(sys.stdin.buffer)
            outcome = eval(expression, names | arguments), None
        except Exception as error:  # noqa: BLE001
            outcome = None, str(error)[:3000]
        pickle.dump(outcome, answers)
        answers.flush()
