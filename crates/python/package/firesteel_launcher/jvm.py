"""`sc._jvm`: the few Java classes that programs reach for. Any other is refused by name when it is used."""

from __future__ import annotations

from typing import Any, ClassVar, NoReturn

import py4j.java_gateway

from firesteel_launcher import hadoop, launch, log4j
from firesteel_launcher.java import JavaObject, refuse


class System(JavaObject):
    java_name = "java.lang.System"
    _properties: ClassVar[dict[str, str]] = {}

    @classmethod
    def setProperty(cls, key: str, value: str) -> None:
        cls._properties[key] = value

    @classmethod
    def getProperty(cls, key: str, default: str | None = None) -> str | None:
        return cls._properties.get(key, launch.SETTINGS.get(key, default))

    @classmethod
    def spark_properties(cls) -> dict[str, str]:
        """The settings that a new SparkConf starts with. spark-submit passes its own in this way."""
        return launch.SETTINGS | {key: value for key, value in cls._properties.items() if key.startswith("spark.")}


class _Pair(JavaObject):
    java_name = "scala.Tuple2"

    def __init__(self, key: str, value: str) -> None:
        self._1 = lambda: key
        self._2 = lambda: value


class JavaSparkConf(JavaObject):
    java_name = "org.apache.spark.SparkConf"

    def __init__(self, load_defaults: bool = True) -> None:
        self._settings = System.spark_properties() if load_defaults else {}

    @staticmethod
    def holding(settings: dict[str, str]) -> JavaSparkConf:
        conf = JavaSparkConf(False)
        conf._settings = settings
        return conf

    def set(self, key: str, value: str) -> None:
        self._settings[key] = value

    def get(self, key: str, default: str | None = None) -> str | None:
        return self._settings.get(key, default)

    def contains(self, key: str) -> bool:
        return key in self._settings

    def getAll(self) -> list[_Pair]:
        return [_Pair(key, value) for key, value in self._settings.items()]

    def toDebugString(self) -> str:
        return "\n".join(f"{key}={value}" for key, value in sorted(self._settings.items()))


CLASSES: dict[str, Any] = {
    "SparkConf": JavaSparkConf,
    "System": System,
    **{stand_in.java_name: stand_in for stand_in in (System, JavaSparkConf, *hadoop.CLASSES)},
    **log4j.CLASSES,
}


class Package:
    """A dotted name that may yet lead to a class."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, member: str) -> Any:
        if member.startswith("__"):
            raise AttributeError(member)
        name = f"{self._name}.{member}" if self._name else member
        return CLASSES.get(name) or Package(name)

    def __call__(self, *args: Any) -> NoReturn:
        refuse(self._name)


class Gateway(JavaObject):
    java_name = "py4j.JavaGateway"
    jvm = Package("")


def java_import(view: Package, name: str) -> None:
    package, _, wanted = name.rpartition(".")
    for full_name, stand_in in list(CLASSES.items()):
        its_package, _, simple_name = full_name.rpartition(".")
        if its_package == package and wanted in ("*", simple_name):
            CLASSES[simple_name] = stand_in


py4j.java_gateway.java_import = java_import
