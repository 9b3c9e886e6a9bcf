"""Delta Lake's Python API, over Firesteel's own Delta tables. It takes the place of the package delta-spark.

Executors have it too, since a module that holds a UDF may import it.
"""

from __future__ import annotations

from delta.pip_utils import configure_spark_with_delta_pip
from delta.tables import DeltaTable

# The release of delta-spark whose API this follows.
__version__ = "4.0.0"
__all__ = ["DeltaTable", "__version__", "configure_spark_with_delta_pip"]
