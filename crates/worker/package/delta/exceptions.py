"""What a write raises when another job's commit conflicts with it. Nothing has been written then, so it can be repeated."""

from __future__ import annotations

from pyspark.errors import PySparkException


class DeltaConcurrentModificationException(PySparkException):  # type: ignore[misc]
    """Any conflict."""


class ConcurrentWriteException(DeltaConcurrentModificationException):
    """Programs catch this, but a commit that has merely lost its turn is tried again here."""


class MetadataChangedException(DeltaConcurrentModificationException):
    """Another job has changed the table's columns or properties."""


class ProtocolChangedException(DeltaConcurrentModificationException):
    """Another job has made the table, or has changed its protocol."""


class ConcurrentAppendException(DeltaConcurrentModificationException):
    """Another job has added rows that this one would have read."""


class ConcurrentDeleteReadException(DeltaConcurrentModificationException):
    """Another job has removed a file that this one read."""


class ConcurrentDeleteDeleteException(DeltaConcurrentModificationException):
    """Another job has removed a file that this one removes."""


class ConcurrentTransactionException(DeltaConcurrentModificationException):
    """Another job has committed with the same txnAppId."""


BY_ERROR_CLASS: dict[str, type[DeltaConcurrentModificationException]] = {
    "DELTA_CONCURRENT_APPEND": ConcurrentAppendException,
    "DELTA_CONCURRENT_DELETE_DELETE": ConcurrentDeleteDeleteException,
    "DELTA_CONCURRENT_DELETE_READ": ConcurrentDeleteReadException,
    "DELTA_CONCURRENT_TRANSACTION": ConcurrentTransactionException,
    "DELTA_METADATA_CHANGED": MetadataChangedException,
    "DELTA_PROTOCOL_CHANGED": ProtocolChangedException,
}
