"""What every stand-in for a Java object shares, and Java's exceptions as py4j raises them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

import py4j.protocol
from pyspark.errors import PySparkNotImplementedError


def refuse(name: str, why: str = "Firesteel has no JVM") -> NoReturn:
    raise PySparkNotImplementedError(f"{name} is not supported: {why}")


class JavaClass(type):
    """Refuses by name a static member that a stand-in lacks."""

    java_name: str

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"{cls.java_name}.{name}")


class JavaObject(metaclass=JavaClass):
    java_name = "java.lang.Object"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"{self.java_name}.{name}")

    def toString(self) -> str:
        return str(self)

    def equals(self, other: object) -> bool:
        return self == other

    def getClass(self) -> Class:
        return Class(self.java_name)


class Class(JavaObject):
    java_name = "java.lang.Class"

    def __init__(self, name: str) -> None:
        self._name = name

    def getName(self) -> str:
        return self._name

    def getSimpleName(self) -> str:
        return self._name.rpartition(".")[2]


class JavaIterator(JavaObject):
    java_name = "java.util.Iterator"

    def __init__(self, items: Iterable[Any]) -> None:
        self._remaining = list(items)[::-1]

    def hasNext(self) -> bool:
        return bool(self._remaining)

    def next(self) -> Any:
        if not self._remaining:
            raise Py4JJavaError("java.util.NoSuchElementException", "there are no more items")
        return self._remaining.pop()

    def __iter__(self) -> Iterator[Any]:
        while self._remaining:
            yield self._remaining.pop()


class Throwable(JavaObject):
    def __init__(self, java_name: str, message: str) -> None:
        self.java_name = java_name
        self._message = message

    def __str__(self) -> str:
        return f"{self.java_name}: {self._message}"

    def getMessage(self) -> str:
        return self._message

    def getCause(self) -> None:
        return None

    def getStackTrace(self) -> list[Any]:
        return []


class Py4JJavaError(py4j.protocol.Py4JJavaError):  # type: ignore[misc]
    """What classic PySpark raises for a Java exception that has no Python class, such as a failed job's."""

    __module__ = "py4j.protocol"

    def __init__(self, java_name: str, message: str) -> None:
        Exception.__init__(self, java_name, message)
        self.errmsg = message
        self.cause = None
        self.java_exception = Throwable(java_name, message)

    def __str__(self) -> str:
        return str(self.java_exception)
