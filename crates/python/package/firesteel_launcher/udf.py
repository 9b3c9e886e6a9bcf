"""Packs a UDF with all that a worker needs to load it. The other end is worker.py."""

from __future__ import annotations

import os
import pathlib
import pickle
import sys
import uuid
from typing import Any

from pyspark import Accumulator, SparkContext
from pyspark.serializers import CloudPickleSerializer
from pyspark.sql.connect.expressions import PythonUDF
from pyspark.sql.connect.udf import UserDefinedFunction

from firesteel_launcher import launch
from firesteel_launcher.java import refuse
from firesteel_launcher.patching import patches

_MAX_FILES_MIB = 32
_ENVIRONMENT_PREFIX = "spark.executorEnv."

_stock_to_plan = PythonUDF.to_plan
_stock_build = UserDefinedFunction._build_common_inline_user_defined_function


class _Frozen:
    """A function with its variables as they were at one moment. It is unpickled as the function itself."""

    def __init__(self, function: Any) -> None:
        self._pickled = CloudPickleSerializer().dumps(function)

    def __reduce__(self) -> Any:
        return pickle.loads, (self._pickled,)


@patches(UserDefinedFunction)
class _UserDefinedFunction:
    def _build_common_inline_user_defined_function(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Classic Spark pickles a function when it is first called, and again after `asNondeterministic`."""
        call = _stock_build(self, *args, **kwargs)
        frozen = vars(self).setdefault("_frozen", {})
        if self.deterministic not in frozen:
            frozen[self.deterministic] = _Frozen(self.func)
        call._function._func = frozen[self.deterministic]
        # The server can then tell a second use of one nondeterministic Column from a second call.
        call._function.call_id = None if self.deterministic else uuid.uuid4().hex
        return call


def _files_to_send(context: Any) -> tuple[tuple[str, bytes], ...]:
    """The program's added files, unless its tasks run in the driver and can read them where they are."""
    if not (launch.SOCKET or context.master.startswith("local-cluster")):
        return ()
    found = pathlib.Path(launch.FILES).rglob("*")
    paths = sorted(path for path in found if path.is_file() and "__pycache__" not in path.parts)
    if sum(path.stat().st_size for path in paths) > _MAX_FILES_MIB << 20:
        refuse(f"a UDF in a program with over {_MAX_FILES_MIB} MiB of added files", "put them in the image")
    return tuple((os.path.relpath(path, launch.FILES), path.read_bytes()) for path in paths)


def _environment(context: Any) -> dict[str, str]:
    settings = (setting for setting in context._jsc.settings.items() if setting[0].startswith(_ENVIRONMENT_PREFIX))
    given = context.environment | {key.removeprefix(_ENVIRONMENT_PREFIX): value for key, value in settings}
    return {name: str(value) for name, value in given.items()}


@patches(PythonUDF)
class _PythonUDF:
    def to_plan(self: Any, session: Any) -> Any:
        message = _stock_to_plan(self, session)
        context = SparkContext._active_spark_context
        parcel = {
            "command": message.command,
            "call_id": getattr(self, "call_id", None),
            "eval_type": message.eval_type,
            "python": message.python_ver,
            "search_path": [os.path.abspath(path) for path in sys.path if path != launch.PACKAGE],
            "files_folder": launch.FILES,
            "files": _files_to_send(context),
            "environment": _environment(context),
        }
        # Any version of Python can read this much, and then say that it is another.
        message.command = pickle.dumps(parcel, protocol=4)
        return message


@patches(Accumulator)
class _Accumulator:
    def __reduce__(self: Any) -> Any:
        refuse("an accumulator inside a UDF", "count with a column or with observe()")
