"""The builders that DeltaTable hands out."""

from __future__ import annotations

from typing import Any, NoReturn

from pyspark.errors import AnalysisException, UnsupportedOperationException
from pyspark.sql import Column, DataFrame
from pyspark.sql.types import DataType, StructField, StructType

from delta import _sql
from delta._requests import Clause, assignments_of, change_rows, condition_of

_MATCHED = "match_actions"
_NOT_MATCHED = "not_matched_actions"
_NOT_MATCHED_BY_SOURCE = "not_matched_by_source_actions"


def refuse(what: str) -> NoReturn:
    raise UnsupportedOperationException(f"{what} is not supported")


def _names(columns: tuple[Any, ...]) -> list[str]:
    """A call may give them one by one, or as one list."""
    return list(columns[0] if len(columns) == 1 and isinstance(columns[0], (list, tuple)) else columns)


class DeltaMergeBuilder:
    """Each call gives a new builder, with one more clause. Of those that hold for a row, the first counts."""

    def __init__(
        self, table: Any, source: DataFrame, condition: Column, clauses: list[Clause], evolves_schema: bool
    ) -> None:
        self._table = table
        self._source = source
        self._condition = condition
        self._clauses = clauses
        self._evolves_schema = evolves_schema

    def _with(
        self, rows: str, action: str, condition: Any, assignments: dict[str, Column] | None = None
    ) -> DeltaMergeBuilder:
        clause = Clause(rows, action, None if condition is None else condition_of(condition), assignments)
        clauses = [*self._clauses, clause]
        return DeltaMergeBuilder(self._table, self._source, self._condition, clauses, self._evolves_schema)

    def whenMatchedUpdate(self, condition: Any = None, set: Any = None) -> DeltaMergeBuilder:
        return self._with(_MATCHED, "UPDATE", condition, assignments_of(set, "set"))

    def whenMatchedUpdateAll(self, condition: Any = None) -> DeltaMergeBuilder:
        return self._with(_MATCHED, "UPDATE_STAR", condition)

    def whenMatchedDelete(self, condition: Any = None) -> DeltaMergeBuilder:
        return self._with(_MATCHED, "DELETE", condition)

    def whenNotMatchedInsert(self, condition: Any = None, values: Any = None) -> DeltaMergeBuilder:
        return self._with(_NOT_MATCHED, "INSERT", condition, assignments_of(values, "values"))

    def whenNotMatchedInsertAll(self, condition: Any = None) -> DeltaMergeBuilder:
        return self._with(_NOT_MATCHED, "INSERT_STAR", condition)

    def whenNotMatchedBySourceUpdate(self, condition: Any = None, set: Any = None) -> DeltaMergeBuilder:
        return self._with(_NOT_MATCHED_BY_SOURCE, "UPDATE", condition, assignments_of(set, "set"))

    def whenNotMatchedBySourceDelete(self, condition: Any = None) -> DeltaMergeBuilder:
        return self._with(_NOT_MATCHED_BY_SOURCE, "DELETE", condition)

    def withSchemaEvolution(self) -> DeltaMergeBuilder:
        return DeltaMergeBuilder(self._table, self._source, self._condition, self._clauses, True)

    def execute(self) -> DataFrame:
        """Runs the merge, and gives its counts of rows."""
        counts = change_rows(self._table, self._source, self._condition, self._clauses, self._evolves_schema)
        values = ", ".join(f"{count}L AS {name}" for name, count in counts.items())
        return self._table._spark.sql(f"SELECT {values}")


class DeltaOptimizeBuilder:
    def __init__(self, table: Any, filters: list[str]) -> None:
        self._table = table
        self._filters = filters

    def where(self, partitionFilter: str) -> DeltaOptimizeBuilder:
        return DeltaOptimizeBuilder(self._table, [*self._filters, partitionFilter])

    def _run(self, order: str) -> DataFrame:
        where = " WHERE " + " AND ".join(f"({text}\n)" for text in self._filters) if self._filters else ""
        return self._table._spark.sql(f"OPTIMIZE {self._table._name}{where}{order}")

    def executeCompaction(self) -> DataFrame:
        return self._run("")

    def executeZOrderBy(self, *cols: Any) -> DataFrame:
        columns = (name if "`" in name else ".".join(map(_sql.name, name.split("."))) for name in _names(cols))
        return self._run(f" ZORDER BY ({', '.join(columns)})")


class DeltaTableBuilder:
    """Writes a CREATE TABLE statement."""

    def __init__(self, opener: Any, spark: Any, start: str, must_exist: bool = False) -> None:
        self._opener = opener
        self._spark = spark
        self._start = start
        self._must_exist = must_exist
        self._table_name: str | None = None
        self._location: str | None = None
        self._columns: list[str] = []
        self._partitioned_by: list[str] = []
        self._properties: dict[str, str] = {}

    def tableName(self, identifier: str) -> DeltaTableBuilder:
        self._table_name = _sql.table_name(identifier)
        return self

    def location(self, location: str) -> DeltaTableBuilder:
        self._location = location
        return self

    def comment(self, comment: str) -> DeltaTableBuilder:
        return self.property("comment", comment)

    def property(self, key: str, value: str) -> DeltaTableBuilder:
        self._properties[key] = value
        return self

    def addColumn(
        self,
        colName: str,
        dataType: str | DataType,
        nullable: bool = True,
        generatedAlwaysAs: Any = None,
        generatedByDefaultAs: Any = None,
        comment: str | None = None,
    ) -> DeltaTableBuilder:
        if generatedAlwaysAs is not None or generatedByDefaultAs is not None:
            refuse("a generated or identity column")
        if isinstance(dataType, str):
            dataType = self._spark._parse_ddl(dataType)
        metadata = {} if comment is None else {"comment": comment}
        return self.addColumns([StructField(colName, dataType, nullable, metadata)])

    def addColumns(self, cols: StructType | list[StructField]) -> DeltaTableBuilder:
        self._columns.extend(
            self._spark.client._analyze("json_to_ddl", json_string=StructType([field]).json()).ddl_string
            for field in cols
        )
        return self

    def partitionedBy(self, *cols: Any) -> DeltaTableBuilder:
        self._partitioned_by = _names(cols)
        return self

    def clusterBy(self, *cols: Any) -> DeltaTableBuilder:
        refuse("clusterBy")

    def execute(self) -> Any:
        """Makes the table, and gives it."""
        if self._table_name is None and self._location is None:
            raise AnalysisException("a new table needs a tableName or a location")
        name = self._table_name or _sql.path(self._location or "")
        if self._must_exist:
            self._opener.forName(self._spark, name)
        clauses = [self._start, name, f"({', '.join(self._columns)})" if self._columns else "", "USING delta"]
        if self._partitioned_by:
            clauses.append(f"PARTITIONED BY ({', '.join(map(_sql.name, self._partitioned_by))})")
        if self._table_name and self._location is not None:
            clauses.append(f"LOCATION {_sql.string(self._location)}")
        if self._properties:
            pairs = (f"{_sql.string(key)} = {_sql.string(value)}" for key, value in self._properties.items())
            clauses.append(f"TBLPROPERTIES ({', '.join(pairs)})")
        self._spark.sql(" ".join(clauses))
        return self._opener.forName(self._spark, name)
