"""The frames of `sc.textFile`, each of which is a run of lines."""

from __future__ import annotations

from pyspark.serializers import BatchedSerializer, FramedSerializer


class _Lines(FramedSerializer):  # type: ignore[misc]
    def __init__(self, as_text: bool) -> None:
        self.as_text = as_text

    def loads(self, frame: bytes) -> list[str] | list[bytes]:
        return frame[:-1].decode().split("\n") if self.as_text else frame[:-1].split(b"\n")


def reader(as_text: bool) -> BatchedSerializer:
    return BatchedSerializer(_Lines(as_text), BatchedSerializer.UNKNOWN_BATCH_SIZE)
