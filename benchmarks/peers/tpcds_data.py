"""Writes TPC-DS's tables as Parquet, and its queries as queries.json. Both come from DuckDB's extension.

tpcds_data.py SCALE FOLDER
"""

import json
import sys
from importlib.resources import files
from pathlib import Path

from duckdb import connect

scale, folder = float(sys.argv[1]), Path(sys.argv[2])
folder.mkdir(exist_ok=True)
database = connect(config={"autoinstall_known_extensions": False})
database.load_extension(str(next(Path(str(files("duckdb_extension_tpcds"))).rglob("*.duckdb_extension"))))
database.execute("CALL dsdgen(sf = ?)", [scale])
for (table,) in database.execute("SHOW TABLES").fetchall():
    database.table(table).write_parquet(str(folder / f"{table}.parquet"))
queries = database.execute("SELECT query FROM tpcds_queries() ORDER BY query_nr").fetchall()
(folder / "queries.json").write_text(json.dumps([query for (query,) in queries]))
