"""pyspark's helpers that hand a thread's job group and tags to another, in their classic forms."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

import pyspark
import pyspark.util
from pyspark import SparkContext
from pyspark.sql import SparkSession


def _inheriting(target: Callable[..., Any], session: Any) -> Callable[..., Any]:
    """Gives `target` this thread's local properties as they are now, and its tags in `session`."""
    context = SparkContext._active_spark_context
    properties = context._jsc.properties if context is not None else None
    values = dict(properties.values) if properties is not None else {}
    tags = set(session.getTags()) if session is not None else set()

    @functools.wraps(target)
    def _call(*args: Any, **kwargs: Any) -> Any:
        if properties is not None:
            properties.values = dict(values)
        for tag in tags:
            session.addTag(tag)
        return target(*args, **kwargs)

    return _call


def inheritable_thread_target(f: Any) -> Callable[..., Any]:
    if isinstance(f, SparkSession):
        return lambda target: _inheriting(target, f)
    return _inheriting(f, None)


class InheritableThread(threading.Thread):
    def __init__(self, target: Callable[..., Any], *args: Any, session: Any = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs, target=target)  # type: ignore[misc]
        self._session = session

    def start(self) -> None:
        self.run = _inheriting(self.run, self._session)  # type: ignore[method-assign]
        super().start()


for _module in (pyspark, pyspark.util):
    _module.inheritable_thread_target = inheritable_thread_target
    _module.InheritableThread = InheritableThread
