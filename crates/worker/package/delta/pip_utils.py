"""The call by which a program asks for Delta's jars."""

from __future__ import annotations

from typing import Any


def configure_spark_with_delta_pip(spark_session_builder: Any, extra_packages: list[str] | None = None) -> Any:
    """Delta is built in, so only the other packages are passed on."""
    if not extra_packages:
        return spark_session_builder
    return spark_session_builder.config("spark.jars.packages", ",".join(extra_packages))
