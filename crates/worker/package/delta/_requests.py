"""Sends a merge, an update or a delete. The other end is lower/merge.rs."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from pyspark.sql import Column, functions

_TYPE_URL = "firesteel.dev/delta"


class Clause(NamedTuple):
    # The list in Spark's MergeIntoTableCommand, and the type of Spark's MergeAction.
    rows: str
    action: str
    condition: Column | None = None
    assignments: dict[str, Column] | None = None


def condition_of(given: object, name: str = "condition") -> Column:
    if isinstance(given, str):
        return functions.expr(given)
    if not isinstance(given, Column):
        raise TypeError(f"'{name}' must be a Column or a string of SQL, and not {type(given).__name__}")
    return given


def assignments_of(given: object, name: str) -> dict[str, Column]:
    if given is None:
        raise ValueError(f"'{name}' cannot be None")
    if not isinstance(given, dict) or not all(isinstance(column, str) for column in given):
        raise TypeError(f"'{name}' must be a dict whose keys are the names of columns")
    return {column: condition_of(value, f"{name}[{column!r}]") for column, value in given.items()}


def change_rows(
    table: Any, source: Any, condition: Column, clauses: list[Clause], evolves_schema: bool = False
) -> dict[str, int]:
    """Gives the counts of rows, by the names that SQL shows."""
    # Only a driver has what these need.
    from pyspark.sql.connect import proto

    client = table._spark.client
    command = proto.MergeIntoTableCommand(target_table_name=table._name, with_schema_evolution=evolves_schema)
    command.merge_condition.CopyFrom(condition.to_plan(client))
    if source is not None:
        command.source_table_plan.CopyFrom(source._plan.plan(client))
    for clause in clauses:
        action = getattr(command, clause.rows).add().merge_action
        action.action_type = proto.MergeAction.ActionType.Value(f"ACTION_TYPE_{clause.action}")
        if clause.condition is not None:
            action.condition.CopyFrom(clause.condition.to_plan(client))
        for column, value in (clause.assignments or {}).items():
            action.assignments.add(key=functions.col(column).to_plan(client), value=value.to_plan(client))
    target = {"alias": table._alias, "planId": table.toDF()._plan._plan_id}
    answer = client.run_extension(_TYPE_URL, json.dumps(target).encode() + b"\n" + command.SerializeToString())
    counts: dict[str, int] = json.load(answer)
    return counts
