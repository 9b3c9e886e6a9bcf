"""log4j's loggers, in both versions and through SLF4J. They write to the command's standard error."""

from __future__ import annotations

import datetime
import json
from typing import Any

from pyspark import SparkContext

from firesteel_launcher import launch
from firesteel_launcher.java import JavaObject


class Level(JavaObject):
    java_name = "org.apache.log4j.Level"

    def __init__(self, name: str, severity: int) -> None:
        self._name = name
        self.severity = severity

    def __str__(self) -> str:
        return self._name

    @staticmethod
    def toLevel(name: str) -> Level:
        return LEVELS.get(name.upper(), LEVELS["DEBUG"])


LEVELS = {
    name: Level(name, severity)
    for severity, name in enumerate(["ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"])
}
for _name, _level in LEVELS.items():
    setattr(Level, _name, _level)

# The root logger's name is empty. As under spark-submit, a program's own INFO lines are shown.
_levels = {"": LEVELS["INFO"]}
# The loggers whose level is also the driver's.
_ABOVE_SPARK = ("", "org", "org.apache", "org.apache.spark")
_writes_json = False


def configure(settings: dict[str, str]) -> None:
    global _writes_json
    _writes_json = settings.get("spark.log.structuredLogging.enabled", "").lower() == "true"
    _levels[""] = LEVELS.get(settings.get("spark.log.level", "").upper(), _levels[""])


class Logger(JavaObject):
    java_name = "org.apache.log4j.Logger"

    def __init__(self, name: str) -> None:
        self._name = name

    @staticmethod
    def getLogger(name: object = "") -> Logger:
        return Logger(str(name))

    @staticmethod
    def getRootLogger() -> Logger:
        return Logger("")

    def getName(self) -> str:
        return self._name or "root"

    def getLevel(self) -> Level | None:
        return _levels.get(self._name)

    def getEffectiveLevel(self) -> Level:
        name = self._name
        while name not in _levels:
            name = name.rpartition(".")[0]
        return _levels[name]

    def setLevel(self, level: Level) -> None:
        _levels[self._name] = level
        context = SparkContext._active_spark_context
        if self._name in _ABOVE_SPARK and context is not None:
            context._jsc.control.ask("set_log_level", level=str(Logger("org.apache.spark").getEffectiveLevel()))

    def isEnabledFor(self, level: Level) -> bool:
        return level.severity >= self.getEffectiveLevel().severity

    def isDebugEnabled(self) -> bool:
        return self.isEnabledFor(LEVELS["DEBUG"])

    def isInfoEnabled(self) -> bool:
        return self.isEnabledFor(LEVELS["INFO"])

    def log(self, level: Level, message: object, *arguments: object) -> None:
        if not self.isEnabledFor(level):
            return
        text = str(message)
        for argument in arguments:
            text = text.replace("{}", str(argument), 1) if "{}" in text else f"{text} {argument}"
        now = datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        if _writes_json:
            launch.log(json.dumps({"ts": now, "level": str(level), "msg": text, "logger": self.getName()}))
        else:
            launch.log(f"{now} {level!s:>5} {self.getName()}: {text}")

    def trace(self, message: object, *arguments: object) -> None:
        self.log(LEVELS["TRACE"], message, *arguments)

    def debug(self, message: object, *arguments: object) -> None:
        self.log(LEVELS["DEBUG"], message, *arguments)

    def info(self, message: object, *arguments: object) -> None:
        self.log(LEVELS["INFO"], message, *arguments)

    def warn(self, message: object, *arguments: object) -> None:
        self.log(LEVELS["WARN"], message, *arguments)

    def error(self, message: object, *arguments: object) -> None:
        self.log(LEVELS["ERROR"], message, *arguments)

    def fatal(self, message: object, *arguments: object) -> None:
        self.log(LEVELS["FATAL"], message, *arguments)


class LogManager(JavaObject):
    java_name = "org.apache.log4j.LogManager"
    getLogger = staticmethod(Logger.getLogger)
    getRootLogger = staticmethod(Logger.getRootLogger)


class Configurator(JavaObject):
    java_name = "org.apache.logging.log4j.core.config.Configurator"

    @staticmethod
    def setLevel(name: str, level: Level) -> None:
        Logger(name).setLevel(level)

    @staticmethod
    def setRootLevel(level: Level) -> None:
        Logger("").setLevel(level)


CLASSES: dict[str, Any] = {
    **{stand_in.java_name: stand_in for stand_in in (Level, Logger, LogManager, Configurator)},
    "org.apache.logging.log4j.Level": Level,
    "org.apache.logging.log4j.LogManager": LogManager,
    "org.slf4j.LoggerFactory": LogManager,
}
