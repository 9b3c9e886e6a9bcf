"""pyspark's Spark Connect client, tuned for a server of its own on loopback."""

from __future__ import annotations

import collections
import contextlib
import importlib
import io
import json
import os
import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, BinaryIO

import grpc
import pyspark
from pyspark.errors.exceptions import connect as errors
from pyspark.sql.connect import proto
from pyspark.sql.connect.client import ChannelBuilder, SparkConnectClient

from firesteel_launcher.control import DRIVER_GONE, DriverError, check_not_forked
from firesteel_launcher.java import Py4JJavaError
from firesteel_launcher.log4j import LogManager

_LIBRARIES = (os.path.dirname(pyspark.__file__) + os.sep, os.path.dirname(__file__) + os.sep)
# SET and RESET, and the two ways to run a statement that the text does not spell out.
_MAY_CHANGE_SETTINGS = re.compile(r"set\b|execute\b|\$\{", re.IGNORECASE)


def call_site() -> str:
    """The program's line that led here, as in `show at job.py:12`. It is the same in every run."""
    frame: FrameType | None = sys._getframe(1)
    method = "query"
    while frame is not None:
        code = frame.f_code
        if not code.co_filename.startswith(_LIBRARIES):
            return f"{method} at {os.path.basename(code.co_filename)}:{frame.f_lineno}"
        if code.co_name[0] not in "_<" and code.co_name != "wrapped":
            method = code.co_name
        frame = frame.f_back
    return method


def tag_for(kind: str, name: str) -> str:
    """The tag through which a job group, or a context's job tag, is cancelled. A tag may hold no comma."""
    return f"firesteel-{kind}-{name.encode().hex()}"


def take_all(queue: collections.deque[int]) -> list[int]:
    """Other threads, and the garbage collector, may use the queue meanwhile."""
    taken = []
    with contextlib.suppress(IndexError):
        while True:
            taken.append(queue.popleft())
    return taken


def _conflict(error_class: str) -> Any:
    """A program may have a module of its own by this name, so it is imported only when a Delta table has refused."""
    with contextlib.suppress(ImportError):
        return importlib.import_module("delta.exceptions").BY_ERROR_CLASS.get(error_class)


class _Loopback(ChannelBuilder):  # type: ignore[misc]
    # pyspark works this out anew for each request.
    userAgent = f"firesteel-launcher spark/{pyspark.__version__}"

    def __init__(self, address: str, token: str) -> None:
        super().__init__()
        self._address = address
        self._metadata = [("authorization", f"Bearer {token}")]

    @property
    def host(self) -> str:
        return "localhost"

    def metadata(self) -> list[tuple[str, str]]:
        return self._metadata

    def toChannel(self) -> Any:
        options = [
            ("grpc.max_send_message_length", -1),
            ("grpc.max_receive_message_length", -1),
            ("grpc.enable_http_proxy", 0),
            ("grpc.enable_retries", 0),
            # Otherwise each action starts a thread.
            ("SingleThreadedUnaryStream", 1),
        ]
        return grpc.insecure_channel(self._address, options=options)


class Client(SparkConnectClient):  # type: ignore[misc]
    def __init__(
        self,
        address: str,
        token: str,
        local_properties: Callable[[], dict[str, str]],
        job_properties: Callable[[dict[str, str], Client], str],
    ) -> None:
        # The stream can only break if the driver has died, so there is nothing to retry or to reattach to.
        super().__init__(_Loopback(address, token), use_reattachable_execute=False)
        self.set_retry_policies([])
        self._local_properties = local_properties
        self._job_properties = job_properties
        self._settings_read: dict[bytes, Any] = {}
        # The ids of kept plans that no DataFrame needs any more. The next request takes them along.
        self.released: collections.deque[int] = collections.deque()

    def keep(self, relation: Any, fills_by_column: bool) -> Any:
        """Has the server analyse a relation and keep it under its plan id. Gives its schema, as a message."""
        request = self._annotated(
            super()._analyze_plan_request_with_metadata(), keep=True, fillsByColumn=fills_by_column
        )
        request.schema.plan.root.CopyFrom(relation)
        try:
            return self._stub.AnalyzePlan(request, metadata=self._builder.metadata()).schema.schema
        except grpc.RpcError as error:
            self._handle_error(error)

    def set_settings(self, settings: dict[str, str]) -> None:
        pairs = [proto.KeyValue(key=key, value=value) for key, value in settings.items()]
        result = self.config(proto.ConfigRequest.Operation(set=proto.ConfigRequest.Set(pairs=pairs)))
        for warning in result.warnings:
            LogManager.getLogger("firesteel").warn(warning)

    def run_extension(self, type_url: str, message: bytes) -> BinaryIO:
        """Runs a command of our own, and gives the bytes of its responses."""
        request = self._execute_plan_request_with_metadata()
        request.plan.command.extension.type_url = type_url
        request.plan.command.extension.value = message
        answer = io.BytesIO()
        responses = self._stub.ExecutePlan(request, metadata=self._builder.metadata())
        try:
            for response in responses:
                answer.write(response.extension.value)
        except grpc.RpcError as error:
            self._handle_error(error)
        finally:
            # After Ctrl-C, this stops the job.
            responses.cancel()
        answer.seek(0)
        return answer

    def _annotated(self, request: Any, **notes: Any) -> Any:
        check_not_forked()
        notes["callSite"] = call_site()
        if group := self._local_properties().get("spark.jobGroup.id"):
            notes["group"] = group
        notes["jobProperties"] = self._job_properties(self._local_properties(), self)
        notes["release"] = take_all(self.released)
        request.user_context.extensions.add(type_url="firesteel.dev/launcher", value=json.dumps(notes).encode())
        return request

    def _analyze_plan_request_with_metadata(self) -> Any:
        return self._annotated(super()._analyze_plan_request_with_metadata())

    def _execute_plan_request_with_metadata(self, *args: Any, **kwargs: Any) -> Any:
        request = self._annotated(super()._execute_plan_request_with_metadata(*args, **kwargs))
        properties = self._local_properties()
        if group := properties.get("spark.jobGroup.id"):
            request.tags.append(tag_for("group", group))
        request.tags.extend(tag_for("job", tag) for tag in properties.get("spark.job.tags", "").split(",") if tag)
        return request

    def config(self, operation: Any) -> Any:
        """pyspark reads settings on most calls. Only this client can change them, so it remembers the answers."""
        check_not_forked()
        if operation.WhichOneof("op_type") in ("set", "unset"):
            try:
                return super().config(operation)
            finally:
                self._settings_read = {}
        # An answer that crosses another thread's change goes into the dictionary that the change threw away.
        known = self._settings_read
        question = operation.SerializeToString()
        if question not in known:
            known[question] = super().config(operation)
        return known[question]

    def execute_command(self, command: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().execute_command(command, *args, **kwargs)
        finally:
            relation = command.sql_command.input
            if _MAY_CHANGE_SETTINGS.search(relation.sql.query or relation.with_relations.root.sql.query):
                self._settings_read = {}

    def _handle_rpc_error(self, rpc_error: Any) -> None:
        if rpc_error.code() == grpc.StatusCode.UNAVAILABLE:
            raise DriverError(DRIVER_GONE) from None
        try:
            super()._handle_rpc_error(rpc_error)
        except (errors.SparkException, errors.UnknownException) as error:
            if (error.getCondition() or "").startswith("DELTA_") and (conflict := _conflict(error.getCondition())):
                raise conflict(error.getMessage()) from None
            raise Py4JJavaError("org.apache.spark.SparkException", error.getMessage()) from None

    def _display_server_stack_trace(self) -> bool:
        return False

    def _cleanup_ml_cache(self) -> None:
        """There is no MLlib, and so nothing to ask of the server at exit."""
