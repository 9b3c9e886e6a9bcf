"""Reads and writes through a proxy that adds 30 ms to each S3 request."""

import json
import os
import re
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Any

from far_store import BUCKET, KEY, SECRET, Address, DelayingProxy, seaweedfs
from measuring import ROOT, Bench, Command, Measurement, check, print_table
from sql_engines import generated

DELAY_SECONDS = 0.03
ROWS = 4_000_000
FILES = 400
STORE = f"s3://{BUCKET}"
TEXT_COLUMNS = "id BIGINT, customer INT, cents BIGINT, country STRING"
BY_COUNTRY = "SELECT country, count(*), sum(id), sum(customer), sum(cents) FROM {} GROUP BY country ORDER BY country"
BY_SHOP = "SELECT shop, count(*), sum(id), sum(cents) FROM {} GROUP BY shop ORDER BY shop"
# A table that is named by its path is listed anew by each statement.
READS = {
    "Six columns of 40 Parquet files": (
        "SELECT country, sum(id), max(customer), sum(quantity), sum(cents), min(day) "
        f"FROM parquet.`{STORE}/wide/` GROUP BY country ORDER BY country"
    ),
    "400 small files": BY_COUNTRY.format(f"parquet.`{STORE}/small/`"),
    "One partition of 400": BY_COUNTRY.format(f"parquet.`{STORE}/partitioned/` WHERE shop = 7"),
    "One large CSV file": BY_COUNTRY.format("text"),
}
WRITE = "Overwriting 400 partitions"


def expected(bench: Bench, folder: Path, queries: list[str]) -> list[Any]:
    """DuckDB's answers, from the local files."""
    text = f"FROM read_csv('{folder}/text/0.csv', header = false, names = ['id', 'customer', 'cents', 'country'])"
    local = [re.sub(rf"parquet.`{STORE}/(\w+)/`", rf"read_parquet('{folder}/\1/**/*.parquet')", it) for it in queries]
    program = (
        "import duckdb, json, sys; duckdb.execute('SET autoinstall_known_extensions = false; SET enable_progress_bar = false');"
        "print(json.dumps([duckdb.execute(query).fetchall() for query in sys.argv[1:]], default=str))"
    )
    command: Command = [bench.python("embedded"), "-c", program, *(it.replace("FROM text", text) for it in local)]
    return list(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def reaching(proxy: DelayingProxy, command: Command) -> Command:
    """The command, with no variable of the user's that could lead it to another server."""
    unset = [f"--unset={name}" for name in os.environ if name.startswith("AWS_")]
    keys = [f"AWS_ACCESS_KEY_ID={KEY}", f"AWS_SECRET_ACCESS_KEY={SECRET}", "AWS_EC2_METADATA_DISABLED=true"]
    server = [f"AWS_ENDPOINT_URL={proxy.url}", "AWS_REGION=us-east-1", "AWS_ALLOW_HTTP=true", "NO_PROXY=127.0.0.1"]
    return ["env", *unset, *keys, *server, *command]


def compare(bench: Bench) -> None:
    rows, files = (ROWS // 100, FILES // 40) if bench.is_tiny else (ROWS, FILES)
    generator: Command = [bench.python("embedded"), ROOT / "benchmarks/peers/s3_data.py", str(rows), str(files)]
    folder = generated(bench.data / f"s3-{rows}", lambda to: [*generator, to])
    written = f"SELECT id, id % 997 AS cents, CAST(floor(id / {rows // files}) AS INT) AS shop FROM range({rows}) t(id)"
    answers = expected(bench, folder, [*READS.values(), BY_SHOP.format(f"({written})")])

    def measure(server: Address, name: str, command: Command, delay_seconds: float) -> Measurement:
        setup = (
            f"CREATE TABLE text ({TEXT_COLUMNS}) USING csv LOCATION '{STORE}/text/' OPTIONS (header 'false');"
            "CREATE TABLE output (id BIGINT, cents BIGINT, shop INT) USING parquet PARTITIONED BY (shop) "
            f"LOCATION '{STORE}/{name}/'"
        )
        requests = [*READS.values(), f"INSERT OVERWRITE TABLE output {written}"]
        with closing(DelayingProxy(server, delay_seconds)) as proxy:
            measured = bench.measure(reaching(proxy, command), requests, setup, answers_vary=True)
        with closing(DelayingProxy(server, 0)) as proxy:
            reader = reaching(proxy, bench.firesteel("bench-sql", "local[2]"))
            query = BY_SHOP.format(f"parquet.`{STORE}/{name}/`")
            reply = subprocess.run(reader, input=query, text=True, capture_output=True, check=True).stdout
        measured.answers[-1] = json.loads(reply)["answer"]
        for work, theirs, right in zip([*READS, WRITE], measured.answers, answers, strict=True):
            check(f"{work} ({name}) and DuckDB", theirs, right)
        return measured

    with seaweedfs(folder) as server:
        near = measure(server, "near", bench.firesteel("bench-sql"), 0)
        far = measure(server, "far", bench.firesteel("bench-sql"), DELAY_SECONDS)
        peer: Command = [bench.python("sail"), ROOT / "benchmarks/peers/s3_peer.py"]
        sail = [measure(server, "sail", peer, DELAY_SECONDS)] if "sail" in bench.peers else []

    def row(work: str, no_delay: float, delayed: float, *theirs: float) -> list[str]:
        ours = [work, f"{no_delay:.2f} s", f"{delayed:.2f} s", f"{delayed / no_delay:.2f}"]
        return [*ours, *(f"{seconds:.2f} s" for seconds in theirs)]

    engines = [near, far, *sail]
    table = [row(work, *(engine.median_of(at) for engine in engines)) for at, work in enumerate([*READS, WRITE])]
    table.append(row("All five", *(engine.seconds for engine in engines)))
    print_table(["S3", "No delay", "30 ms", "Ratio", *("Sail, local, 30 ms" for _ in sail)], table)
