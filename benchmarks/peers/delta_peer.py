"""Makes the Delta tables of the benchmarks, merges with deltalake, and checks the result of a merge with DuckDB.

delta_peer.py make-merge FOLDER ROWS     a table, two sources, and the digest that each merge should leave
delta_peer.py make-log FOLDER FILES      a table of which only one partition's files exist
delta_peer.py merge TABLE                merges each source that a line of standard input names, and prints its time
delta_peer.py digest TABLE               the number of rows, and the sum of their hashes
"""

import json
import sys
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

MERGE_FILES = 40
FILES_IN_A_PARTITION = 100
ROWS_IN_A_FILE = 100
COMMITS_AFTER_THE_CHECKPOINT = 5
PRESENT_PARTITION = 7


@cache
def database() -> Any:
    """DuckDB is loaded only when it is needed, so that its memory is not counted as deltalake's."""
    from duckdb import connect

    return connect(config={"autoinstall_known_extensions": False, "threads": 2})


def orders(ids: str, revision: int) -> str:
    """A query for the orders with these ids. Each revision of an order has other values."""
    return f"""
        SELECT id, (hash(id) % 1000000)::BIGINT AS customer, DATE '2025-01-01' + (id % 365)::INT AS ordered,
            (hash(id, {revision}) % 100000)::BIGINT AS cents,
            ['new', 'paid', 'sent'][1 + (id + {revision}) % 3] AS status, md5(id || '-{revision}') AS note
        FROM ({ids}) ids(id)"""


def digest_of(query: str) -> Any:
    hashes = "hash(id, customer, ordered, cents, status, note)"
    return database().sql(f"SELECT count(*), sum({hashes})::VARCHAR FROM ({query})").fetchone()


def make_merge(folder: Path, rows: int) -> None:
    step = rows // MERGE_FILES
    for start in range(0, rows, step):
        part = database().sql(orders(f"FROM range({start}, {start + step})", 0))
        write_deltalake(folder / "table", part.to_arrow_table(), mode="append")
    # Nine in ten rows of a source change an order, and the others are new.
    updates, inserts = rows * 9 // 1000, rows // 1000
    changed = {
        "spread": f"SELECT range * {rows // updates} FROM range({updates})",
        "clustered": f"FROM range({rows - updates}, {rows})",
    }
    for name, ids in changed.items():
        source = orders(f"{ids} UNION ALL FROM range({rows}, {rows + inserts})", 1)
        pq.write_table(database().sql(source).to_arrow_table(), folder / f"{name}.parquet")
        kept = orders(f"FROM range({rows}) WHERE range NOT IN ({ids})", 0)
        (folder / f"{name}.json").write_text(json.dumps(digest_of(f"{kept} UNION ALL {source}")))


def add_action(table: Path, number: int) -> dict[str, Any]:
    """With the statistics that a writer would record. Only the files of the partition to be read are written."""
    partition, first = number // FILES_IN_A_PARTITION, number * ROWS_IN_A_FILE
    last = first + ROWS_IN_A_FILE - 1
    path = f"part={partition}/part-00000-{uuid.uuid5(uuid.NAMESPACE_OID, str(number))}-c000.snappy.parquet"
    size = 100_000_000
    if partition == PRESENT_PARTITION:
        (table / path).parent.mkdir(exist_ok=True)
        pq.write_table(database().sql(orders(f"FROM range({first}, {last + 1})", 0)).to_arrow_table(), table / path)
        size = (table / path).stat().st_size
    least = {"id": first, "customer": 0, "ordered": "2025-01-01", "cents": 0, "status": "new", "note": "0" * 32}
    most = {"id": last, "customer": 999999, "ordered": "2025-12-31", "cents": 99999, "status": "sent", "note": "f" * 32}
    stats = {"numRecords": ROWS_IN_A_FILE, "minValues": least, "maxValues": most, "nullCount": dict.fromkeys(least, 0)}
    return {
        "path": path,
        "partitionValues": {"part": str(partition)},
        "size": size,
        "modificationTime": 1_735_689_600_000,
        "dataChange": True,
        "stats": json.dumps(stats, separators=(",", ":")),
    }


def make_log(table: Path, files: int) -> None:
    def commit(version: int, numbers: range) -> None:
        with (table / f"_delta_log/{version:020}.json").open("w") as entry:
            for number in numbers:
                print(json.dumps({"add": add_action(table, number)}), file=entry)

    empty = database().sql(f"SELECT *, 0 AS part FROM ({orders('FROM range(0)', 0)})").to_arrow_table()
    DeltaTable.create(table, empty.schema, partition_by=["part"])
    in_checkpoint = files - COMMITS_AFTER_THE_CHECKPOINT * FILES_IN_A_PARTITION
    commit(1, range(in_checkpoint))
    DeltaTable(table).create_checkpoint()
    for version, start in enumerate(range(in_checkpoint, files, FILES_IN_A_PARTITION), start=2):
        commit(version, range(start, start + FILES_IN_A_PARTITION))
    assert len(DeltaTable(table).file_uris()) == files


def upsert(table: Path, source: Any) -> Any:
    merger = DeltaTable(table).merge(source, "t.id = s.id", source_alias="s", target_alias="t")
    return merger.when_matched_update_all().when_not_matched_insert_all().execute()


def merge(table: Path) -> None:
    # The first merge of a process loads modules and starts threads, which is not to be timed.
    with tempfile.TemporaryDirectory() as scratch:
        row = pa.table({"id": [1]})
        write_deltalake(scratch, row)
        upsert(Path(scratch), row)
    for line in sys.stdin:
        start = time.perf_counter()
        metrics = upsert(table, pq.ParquetFile(line.strip()).read())
        print(json.dumps({"seconds": time.perf_counter() - start, "answer": metrics}), flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["make-merge", folder, rows]:
            make_merge(Path(folder), int(rows))
        case ["make-log", folder, files]:
            make_log(Path(folder), int(files))
        case ["merge", folder]:
            merge(Path(folder))
        case ["digest", folder]:
            print(json.dumps(digest_of(f"FROM read_parquet({DeltaTable(folder).file_uris()})")))
        case _:
            sys.exit(__doc__)
