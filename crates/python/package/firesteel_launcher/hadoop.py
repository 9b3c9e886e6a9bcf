"""Hadoop's Configuration, Path and FileSystem, over the driver's storage."""

from __future__ import annotations

import fnmatch
import io
import posixpath
import re
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from pyspark import SparkContext
from pyspark.errors import IllegalArgumentException

from firesteel_launcher import launch
from firesteel_launcher.control import DriverError
from firesteel_launcher.java import JavaIterator, JavaObject, Py4JJavaError, refuse

_URI = re.compile(r"(?:([a-zA-Z][\w+.-]*):(?=/))?(?://([^/]*))?(.*)", re.DOTALL)
_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")
_PREFIX = "spark.hadoop."


def _ask(operation: str, **paths: object) -> Any:
    context = SparkContext._active_spark_context
    try:
        if context is None:
            raise DriverError("the SparkContext has been stopped")
        return context._jsc.control.files(operation, **{name: str(path) for name, path in paths.items()})
    except DriverError as error:
        raise Py4JJavaError("java.io.IOException", str(error)) from None


class Configuration(JavaObject):
    java_name = "org.apache.hadoop.conf.Configuration"

    def __init__(self, other: Configuration | bool = True) -> None:
        self._values: dict[str, str] = dict(other._values) if isinstance(other, Configuration) else {}
        self._on_set: Callable[[str, str], None] | None = None

    @staticmethod
    def of_context(settings: dict[str, str], on_set: Callable[[str, str], None]) -> Configuration:
        conf = Configuration()
        conf._values = {key.removeprefix(_PREFIX): text for key, text in settings.items() if key.startswith(_PREFIX)}
        conf._on_set = on_set
        return conf

    def set(self, key: str, value: str) -> None:
        if value is None:
            raise IllegalArgumentException(f"the value of {key} must not be None")
        if self._on_set is not None:
            try:
                self._on_set(key, value)
            except DriverError as error:
                raise IllegalArgumentException(str(error)) from None
        elif key.startswith("fs.") and self._values.get(key) != value:
            refuse(f"{key} in a Configuration of its own", "set it in sc._jsc.hadoopConfiguration()")
        self._values[key] = value

    def setInt(self, key: str, value: int) -> None:
        self.set(key, str(value))

    setLong = setInt

    def setBoolean(self, key: str, value: bool) -> None:
        self.set(key, str(value).lower())

    def get(self, key: str, default: str | None = None) -> str | None:
        return self._values.get(key, "file:///" if key == "fs.defaultFS" else default)

    def getInt(self, key: str, default: int) -> int:
        return int(self._values.get(key, default))

    getLong = getInt

    def getBoolean(self, key: str, default: bool) -> bool:
        return {"true": True, "false": False}.get(self._values.get(key, "").lower(), default)


class URI(JavaObject):
    java_name = "java.net.URI"

    def __init__(self, text: str) -> None:
        self._text = text
        parts = _URI.fullmatch(text)
        assert parts is not None
        self._scheme: str | None = parts[1]
        self._authority: str | None = parts[2] or None
        self._path: str = parts[3]

    @staticmethod
    def create(text: str) -> URI:
        return URI(text)

    def __str__(self) -> str:
        return self._text

    def getScheme(self) -> str | None:
        return self._scheme

    def getAuthority(self) -> str | None:
        return self._authority

    getHost = getAuthority

    def getPath(self) -> str:
        return self._path

    def root(self) -> str:
        """`s3a://bucket`, `file:`, or nothing."""
        return (f"{self._scheme}:" if self._scheme else "") + (f"//{self._authority}" if self._authority else "")


class Path(JavaObject):
    java_name = "org.apache.hadoop.fs.Path"
    SEPARATOR = "/"

    def __init__(self, first: str | Path | URI, child: str | Path | None = None) -> None:
        if first is None or "" in (first, child):
            raise IllegalArgumentException("a Path cannot be made from an empty string")
        uri = URI(str(first))
        self._root = uri.root()
        path = uri.getPath() or "/"
        if child is not None:
            inner = URI(str(child))
            self._root = inner.root() or self._root
            path = posixpath.join(path, inner.getPath())
        self._path = posixpath.normpath(re.sub("/+", "/", path))

    def __str__(self) -> str:
        return self._root + self._path

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Path) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def child(self, name: str) -> Path:
        return Path(self, f"./{name}")

    def getName(self) -> str:
        return posixpath.basename(self._path)

    def getParent(self) -> Path | None:
        return None if self._path == "/" else Path(self._root + (posixpath.dirname(self._path) or "."))

    def suffix(self, text: str) -> Path:
        return Path(f"{self}{text}")

    def isAbsolute(self) -> bool:
        return self._path.startswith("/")

    def toUri(self) -> URI:
        return URI(str(self))

    def getFileSystem(self, conf: Configuration) -> FileSystem:
        return FileSystem(self._root)


class FileStatus(JavaObject):
    java_name = "org.apache.hadoop.fs.FileStatus"

    def __init__(self, path: Path, entry: dict[str, Any]) -> None:
        self._path = path
        self._entry = entry

    def getPath(self) -> Path:
        return self._path

    def isFile(self) -> bool:
        return self._entry["bytes"] is not None

    def isDirectory(self) -> bool:
        return not self.isFile()

    isDir = isDirectory

    def getLen(self) -> int:
        return int(self._entry["bytes"] or 0)

    def getModificationTime(self) -> int:
        return int(self._entry["modified_millis"])


class ContentSummary(JavaObject):
    java_name = "org.apache.hadoop.fs.ContentSummary"

    def __init__(self, statuses: list[FileStatus]) -> None:
        self._statuses = statuses

    def getLength(self) -> int:
        return sum(status.getLen() for status in self._statuses)

    getSpaceConsumed = getLength

    def getFileCount(self) -> int:
        return sum(status.isFile() for status in self._statuses)

    def getDirectoryCount(self) -> int:
        return sum(status.isDirectory() for status in self._statuses)


class OutputStream(JavaObject):
    """The bytes wait in a local file until `close`."""

    java_name = "org.apache.hadoop.fs.FSDataOutputStream"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = tempfile.NamedTemporaryFile(dir=launch.FOLDER)  # noqa: SIM115

    def write(self, data: bytes | int, start: int = 0, length: int | None = None) -> None:
        self._file.write(bytes([data & 0xFF]) if isinstance(data, int) else data[start:][:length])

    def writeBytes(self, text: str) -> None:
        self.write(bytes(ord(character) & 0xFF for character in text))

    def flush(self) -> None:
        self._file.flush()

    hflush = hsync = flush

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                self._file.flush()
                _ask("copy", source=self._file.name, target=self._path)


class InputStream(JavaObject):
    java_name = "org.apache.hadoop.fs.FSDataInputStream"

    def __init__(self, path: Path) -> None:
        self.file = tempfile.NamedTemporaryFile(dir=launch.FOLDER)  # noqa: SIM115
        _ask("copy", source=path, target=self.file.name)

    def read(self) -> int:
        byte = self.file.read(1)
        return byte[0] if byte else -1

    def readAllBytes(self) -> bytes:
        return self.file.read()

    def readLine(self) -> str | None:
        line = self.file.readline()
        return line.rstrip(b"\r\n").decode("latin-1") if line else None

    def close(self) -> None:
        self.file.close()


class InputStreamReader(JavaObject):
    java_name = "java.io.InputStreamReader"

    def __init__(self, stream: InputStream, charset: str = "utf-8") -> None:
        self.text = io.TextIOWrapper(stream.file, charset, errors="replace")


class BufferedReader(JavaObject):
    java_name = "java.io.BufferedReader"

    def __init__(self, reader: InputStreamReader) -> None:
        self._text = reader.text

    def readLine(self) -> str | None:
        line = self._text.readline()
        return line.removesuffix("\n") if line else None

    def close(self) -> None:
        self._text.close()


def _alternatives(pattern: str) -> list[str]:
    """`a{b,c}` is `ab` and `ac`."""
    braces = _INNERMOST_BRACES.search(pattern)
    if braces is None:
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [whole for choice in braces[1].split(",") for whole in _alternatives(before + choice + after)]


class FileSystem(JavaObject):
    java_name = "org.apache.hadoop.fs.FileSystem"

    def __init__(self, root: str) -> None:
        self._root = root or "file:"

    @staticmethod
    def get(first: URI | Configuration, *others: object) -> FileSystem:
        return FileSystem(first.root() if isinstance(first, URI) else "")

    newInstance = get

    @staticmethod
    def getLocal(conf: Configuration) -> FileSystem:
        return FileSystem("")

    def close(self) -> None:
        """The connections are the driver's."""

    def getUri(self) -> URI:
        return URI("file:///" if self._root == "file:" else self._root)

    def getScheme(self) -> str:
        return self._root.partition(":")[0]

    def makeQualified(self, path: Path) -> Path:
        if path._root not in ("", self._root):
            raise IllegalArgumentException(f"Wrong FS: {path}, expected: {self.getUri()}")
        if self._root == "file:" and not path.isAbsolute():
            return Path(self._root + _ask("absolute", path=path))
        return Path(self._root + "/", path)

    def _status(self, path: Path) -> FileStatus | None:
        path = self.makeQualified(path)
        entry = _ask("stat", path=path)
        return None if entry is None else FileStatus(path, entry)

    def _children(self, folder: Path) -> list[FileStatus]:
        entries = sorted(_ask("list", path=folder), key=lambda entry: entry["name"])
        return [FileStatus(folder.child(entry["name"]), entry) for entry in entries]

    def _walk(self, status: FileStatus) -> Iterator[FileStatus]:
        yield status
        if status.isDirectory():
            for child in self._children(status.getPath()):
                yield from self._walk(child)

    def getFileStatus(self, path: Path) -> FileStatus:
        status = self._status(path)
        if status is None:
            raise Py4JJavaError("java.io.FileNotFoundException", f"File {path} does not exist")
        return status

    def exists(self, path: Path) -> bool:
        return self._status(path) is not None

    def isFile(self, path: Path) -> bool:
        status = self._status(path)
        return status is not None and status.isFile()

    def isDirectory(self, path: Path) -> bool:
        status = self._status(path)
        return status is not None and status.isDirectory()

    def listStatus(self, path: Path) -> list[FileStatus]:
        status = self.getFileStatus(path)
        return [status] if status.isFile() else self._children(status.getPath())

    def listStatusIterator(self, path: Path) -> JavaIterator:
        return JavaIterator(self.listStatus(path))

    listLocatedStatus = listStatusIterator

    def listFiles(self, path: Path, recursive: bool) -> JavaIterator:
        statuses = self._walk(self.getFileStatus(path)) if recursive else self.listStatus(path)
        return JavaIterator(status for status in statuses if status.isFile())

    def getContentSummary(self, path: Path) -> ContentSummary:
        return ContentSummary(list(self._walk(self.getFileStatus(path))))

    def globStatus(self, pattern: Path) -> list[FileStatus] | None:
        """As in Hadoop, a missing path with no wildcard gives None."""
        whole = self.makeQualified(pattern)._path
        found = {str(match.getPath()): match for text in _alternatives(whole) for match in self._glob(text)}
        return [found[path] for path in sorted(found)] if found or re.search(r"[*?\[{]", whole) else None

    def _glob(self, pattern: str) -> list[FileStatus]:
        if not re.search(r"[*?\[]", pattern):
            status = self._status(Path(pattern))
            return [] if status is None else [status]
        outer, name = posixpath.split(pattern)
        folders = [status.getPath() for status in self._glob(outer) if status.isDirectory()]
        children = [child for folder in folders for child in self._children(folder)]
        return [child for child in children if fnmatch.fnmatchcase(child.getPath().getName(), name.replace("[^", "[!"))]

    def mkdirs(self, path: Path) -> bool:
        _ask("make_folder", path=self.makeQualified(path))
        return True

    def delete(self, path: Path, recursive: bool = True) -> bool:
        status = self._status(path)
        if status is None:
            return False
        if status.getPath().getParent() is None:
            refuse(f"deleting {status.getPath()}", "it is the root of its file system")
        if status.isDirectory() and not recursive and self._children(status.getPath()):
            raise Py4JJavaError("java.io.IOException", f"Directory {path} is not empty")
        _ask("delete", path=status.getPath())
        return True

    def _destination(self, source: Path, target: Path) -> Path:
        """What is moved or copied to a folder that exists goes inside it."""
        target = self.makeQualified(target)
        return target.child(source.getName()) if self.isDirectory(target) else target

    def rename(self, source: Path, target: Path) -> bool:
        status = self._status(source)
        if status is None:
            return False
        source, target = status.getPath(), self.makeQualified(target)
        if source == target:
            return True
        is_local = self._root == "file:"
        # A local folder replaces an empty one, as in rename(2).
        if not (is_local and status.isDirectory() and self.isDirectory(target) and not self._children(target)):
            target = self._destination(source, target)
            if self.exists(target) and not (is_local and status.isFile() and self.isFile(target)):
                return False
        if str(target).startswith(f"{source}/"):
            return False
        _ask("rename", source=source, target=target)
        return True

    def _check_free(self, path: Path, overwrite: bool) -> None:
        status = self._status(path)
        if status is not None and (status.isDirectory() or not overwrite):
            raise Py4JJavaError("org.apache.hadoop.fs.FileAlreadyExistsException", f"{path} already exists")

    def create(self, path: Path, overwrite: bool = True, *tuning: object) -> OutputStream:
        self._check_free(path, overwrite)
        if self._root == "file:":
            # Programs make a local marker with no more than this call.
            OutputStream(self.makeQualified(path)).close()
        return OutputStream(self.makeQualified(path))

    def createNewFile(self, path: Path) -> bool:
        if self.exists(path):
            return False
        self.create(path).close()
        return True

    def open(self, path: Path, *tuning: object) -> InputStream:
        return InputStream(self.getFileStatus(path).getPath())

    def copyFromLocalFile(self, *arguments: Any) -> None:
        """`([delete_source, [overwrite,]] source, target)`"""
        *flags, source, target = arguments
        FileUtil.copy(FileSystem(""), source, self, target, *(flags or [False]))

    def copyToLocalFile(self, *arguments: Any) -> None:
        """`([delete_source,] source, target[, raw])`"""
        source, target = (argument for argument in arguments if isinstance(argument, Path))
        FileUtil.copy(self, source, FileSystem(""), target, arguments[0] is True)


class FileUtil(JavaObject):
    java_name = "org.apache.hadoop.fs.FileUtil"

    @staticmethod
    def copy(
        source_files: FileSystem, source: Path, target_files: FileSystem, target: Path, moves: bool, *others: object
    ) -> bool:
        """`others` is `([overwrite,] conf)`."""
        source = source_files.getFileStatus(source).getPath()
        target = target_files._destination(source, target)
        target_files._check_free(target, overwrite=not any(other is False for other in others))
        _ask("copy", source=source, target=target)
        return source_files.delete(source) if moves else True


CLASSES = (Configuration, URI, Path, FileSystem, FileUtil, InputStreamReader, BufferedReader)
