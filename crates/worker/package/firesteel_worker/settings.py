"""The session's settings that change what a function is given, or what is made of its results."""

from __future__ import annotations

import dataclasses

MAX_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"
BY_NAME = "spark.sql.legacy.execution.pandas.groupedMap.assignColumnsByName"
CASTS_SAFELY = "spark.sql.execution.pandas.convertToArrowArraySafely"
AS_BYTES = "spark.sql.execution.pyspark.binaryAsBytes"
DEFAULTS = {MAX_ROWS: "10000", BY_NAME: "true", CASTS_SAFELY: "true", AS_BYTES: "true"}


@dataclasses.dataclass(frozen=True)
class Settings:
    # There is no limit if this is not above zero.
    max_rows: int
    assigns_by_name: bool
    casts_safely: bool
    binary_as_bytes: bool

    @staticmethod
    def of(values: dict[str, str]) -> Settings:
        flags = (values[key].strip().lower() == "true" for key in (BY_NAME, CASTS_SAFELY, AS_BYTES))
        return Settings(int(values[MAX_ROWS]), *flags)


# Those of the task that this worker is running.
current = Settings.of(DEFAULTS)
