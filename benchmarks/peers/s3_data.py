"""Writes the files that the S3 benchmark reads, with DuckDB.

s3_data.py ROWS SMALL_FILES FOLDER
"""

import sys
from pathlib import Path

from duckdb import connect

WIDE_FILES = 40
# Those that a query reads lie apart, as in a real table.
WIDE = """id, md5(id::VARCHAR) AS session, (hash(id, 1) % 100000)::INT AS customer, hash(id, 2) / 1e9 AS weight,
    (hash(id, 3) % 50)::INT AS quantity, hash(id, 4) / 1e9 AS score, (hash(id, 5) % 100000)::BIGINT AS cents,
    hash(id, 6) / 1e9 AS latitude, 'country ' || hash(id, 7) % 30 AS country, hash(id, 8) / 1e9 AS longitude,
    DATE '2026-01-01' + (hash(id, 9) % 365)::INT AS day"""
NARROW = """id, (hash(id, 1) % 100000)::INT AS customer, (hash(id, 5) % 100000)::BIGINT AS cents,
    'country ' || hash(id, 7) % 30 AS country"""


def main(rows: int, small_files: int, folder: Path) -> None:
    database = connect(config={"autoinstall_known_extensions": False, "threads": 2})

    def write(path: str, columns: str, start: int, end: int, options: str = "FORMAT parquet") -> None:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        database.execute(f"COPY (SELECT {columns} FROM range({start}, {end}) t(id)) TO '{folder / path}' ({options})")

    each = rows // WIDE_FILES
    for file in range(WIDE_FILES):
        options = f"FORMAT parquet, ROW_GROUP_SIZE {each // 2}"
        write(f"wide/{file:03}.parquet", WIDE, file * each, (file + 1) * each, options)
    each = rows // 4 // small_files
    for file in range(small_files):
        write(f"small/{file:03}.parquet", NARROW, file * each, (file + 1) * each)
        write(f"partitioned/shop={file}/0.parquet", NARROW, file * each, (file + 1) * each)
    write("text/0.csv", NARROW, 0, rows, "FORMAT csv, HEADER false")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
