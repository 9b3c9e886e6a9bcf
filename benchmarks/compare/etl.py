"""Everyday cleaning and reshaping of events. Each query ends in a few rows that depend on all of its work."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from measuring import ROOT, Bench, check_each, print_table
from sql_engines import PEERS, TWO_PROCESSES, Results, generated, peer_command, print_totals, run_each

EVENTS = 4_000_000
QUERIES = {
    "CSV": """SELECT kind, count(country), round(sum(amount)), max(length(url)), count(DISTINCT to_date(received))
        FROM events_csv GROUP BY 1 ORDER BY 1""",
    "Nested JSON Lines": """SELECT visitor.country AS c, count(*), round(sum(amount)), sum(size(labels)),
        max(visitor.seen.url) FROM events_json GROUP BY 1 ORDER BY 1""",
    "Three `get_json_object`": """SELECT get_json_object(payload, '$.device.os') AS os,
        sum(CAST(get_json_object(payload, '$.screen[0]') AS INT)), max(get_json_object(payload, '$.campaign'))
        FROM events GROUP BY 1 ORDER BY 1""",
    "`from_json`": """SELECT p.device.os AS os, sum(p.device.version), count_if(p.logged_in) FROM (
        SELECT from_json(payload, 'device STRUCT<os: STRING, version: INT>, logged_in BOOLEAN') AS p FROM events)
        GROUP BY 1 ORDER BY 1""",
    "Regular expressions": """SELECT regexp_extract(url, 'com/([a-z]+)/', 1) AS section,
        sum(length(regexp_replace(url, '[0-9]+', '#'))), count_if(title RLIKE '[Ll]amp[0-9]{3}')
        FROM events GROUP BY 1 ORDER BY 1""",
    "Strings": """SELECT upper(substring(trim(title), 1, 3)) AS start, max(concat_ws('-', kind, lower(country), title)),
        sum(length(replace(url, 'example', 'x'))), min(split(url, '/')[4]) FROM events GROUP BY 1 ORDER BY 1""",
    "Hashes": "SELECT kind, min(md5(url)), max(sha2(title, 256)) FROM events GROUP BY 1 ORDER BY 1",
    "Rounding and decimals": """SELECT kind, max(round(amount * 1.19, 2)), sum(CAST(amount AS DECIMAL(12, 2)))
        FROM events GROUP BY 1 ORDER BY 1""",
    "Dates": """SELECT date_format(happened, 'yyyy-MM') AS month, sum(hour(to_timestamp(received))),
        count(DISTINCT date_trunc('day', happened)), sum(datediff(happened, DATE '2026-01-01'))
        FROM events GROUP BY 1 ORDER BY 1""",
    "Arrays": """SELECT size(tags) AS n, max(tags[0]), count_if(array_contains(tags, 'tag7')),
        sum(size(filter(scores, score -> score > 50))) FROM events GROUP BY 1 ORDER BY 1""",
    "`explode`": """SELECT tag, count(*), sum(user_id) FROM (SELECT user_id, explode(tags) AS tag FROM events)
        GROUP BY 1 ORDER BY 1""",
    "Distinct counts": """SELECT country, count(DISTINCT user_id), count(DISTINCT url), count(*)
        FROM events GROUP BY 1 ORDER BY 1""",
    "The latest row of each user": """SELECT kind, count(*), sum(id) FROM (
        SELECT id, kind, row_number() OVER (PARTITION BY user_id ORDER BY happened DESC) AS place FROM events)
        WHERE place = 1 GROUP BY 1 ORDER BY 1""",
    "Sessions, by windows": """SELECT max(visit), sum(visit) FROM (
        SELECT sum(CASE WHEN gap > 86400 THEN 1 ELSE 0 END) OVER (PARTITION BY user_id ORDER BY id) AS visit FROM (
            SELECT id, user_id, unix_timestamp(happened)
                - lag(unix_timestamp(happened)) OVER (PARTITION BY user_id ORDER BY id) AS gap FROM events))""",
    "A join": """SELECT plan, country, count(*), max(mail), round(sum(amount)) FROM events JOIN users USING (user_id)
        WHERE kind <> 'view' GROUP BY 1, 2 ORDER BY 1, 2""",
}
# By the format to write them in.
WRITTEN = {
    "Parquet": "SELECT id, user_id, happened, kind, country, amount, url, tags FROM events",
    "CSV": "SELECT id, user_id, kind, country, amount, url FROM events WHERE kind <> 'view'",
    "JSON": "SELECT id, user_id, kind, amount, title, tags FROM events WHERE kind <> 'view'",
}
NAMES = [*QUERIES, *(f"Writing {kind}" for kind in WRITTEN)]


def read_back(bench: Bench, output: Path) -> list[Any]:
    """A digest of the rows in each format, as DuckDB reads them."""
    queries = "".join(
        f"SELECT count(*), sum(hash(written) % 1000000) FROM '{output}/{kind}/*.{kind.lower()}' AS written\n"
        for kind in WRITTEN
    )
    command = peer_command(bench, "duckdb", output)
    replies = subprocess.run(command, input=queries, text=True, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(reply)["answer"] for reply in replies.splitlines()]


def print_queries(results: Results) -> None:
    ours = results[TWO_PROCESSES]
    assert ours
    peers = {title: theirs for title, _ in PEERS.values() if (theirs := results.get(title))}
    rows = []
    for at, name in enumerate(NAMES):
        own = ours.median_of(at)
        rows.append([name, f"{own:.2f} s", *(f"{theirs.median_of(at) / own:.2f}" for theirs in peers.values())])
    print_table(["Work", "Two processes", *(f"{title}: its time over ours" for title in peers)], rows)


def compare(bench: Bench) -> None:
    events = str(EVENTS // 400 if bench.is_tiny else EVENTS)
    generator = ROOT / "benchmarks/peers/etl_data.py"
    folder = generated(bench.data / f"etl-{events}", lambda to: [bench.python("embedded"), generator, events, to])
    results: Results = {}
    with tempfile.TemporaryDirectory(dir=bench.data) as output:

        def queries(engine: str) -> list[str]:
            writes = (
                f"INSERT OVERWRITE DIRECTORY '{output}/{kind}' USING {kind} {rows}" for kind, rows in WRITTEN.items()
            )
            return [*QUERIES.values(), *writes]

        for engine, measured in run_each(bench, folder, queries, ["spark", "sail"]):
            if measured:
                measured.answers[len(QUERIES) :] = read_back(bench, Path(output))
            for kind in WRITTEN:
                shutil.rmtree(Path(output, kind), ignore_errors=True)
            results[engine] = measured
    check_each(NAMES, results)
    print_totals("ETL", results)
    print_queries(results)
