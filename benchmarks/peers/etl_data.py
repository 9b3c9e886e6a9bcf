"""Writes invented events as Parquet and CSV, and half as many as nested JSON Lines. Every value is a hash of its row.

etl_data.py EVENTS FOLDER
"""

import json
import sys
from pathlib import Path

from duckdb import connect

FILES = 4
EVENTS = """
    CREATE MACRO draw(id, salt, most) AS CAST(hash(id * 97 + salt) % most AS INTEGER);
    CREATE MACRO pick(id, salt, choices) AS choices[1 + draw(id, salt, len(choices))];
    CREATE VIEW events AS SELECT
        id,
        CAST(draw(id, 1, 200000) * CAST(draw(id, 2, 1000) AS BIGINT) // 1000 AS BIGINT) AS user_id,
        to_timestamp(1767225600 + id * 2 + draw(id, 3, 2)) AS happened,
        strftime(make_timestamp((1767225600 + id * 2) * 1000000), '%Y-%m-%d %H:%M:%S') AS received,
        pick(id, 4, ['view', 'view', 'view', 'click', 'click', 'cart', 'buy']) AS kind,
        pick(id, 5, ['DE', 'US', 'US', 'FR', 'BR', 'IN', 'JP', 'NG', 'PL', NULL]) AS country,
        draw(id, 6, 5000000) / 10007 AS amount,
        format('https://{}.example.com/{}/{}?ref={}&page={}', pick(id, 7, ['www', 'shop', 'm']),
            pick(id, 8, ['books', 'garden', 'toys', 'food', 'tools']), draw(id, 9, 90000),
            pick(id, 10, ['mail', 'ad', 'search']), draw(id, 11, 40)) AS url,
        format('  {} {}{} ', pick(id, 12, ['Blue', 'large', 'Café', 'OLD', 'dry']),
            pick(id, 13, ['kettle', 'Lamp', 'rake, long', 'kite']), draw(id, 14, 1000)) AS title,
        format('{{"device":{{"os":"{}","version":{}}},"screen":[{},{}],"campaign":"c-{}","logged_in":{}}}',
            pick(id, 15, ['linux', 'ios', 'android']), draw(id, 16, 20), 320 + draw(id, 17, 2000),
            480 + draw(id, 18, 900), draw(id, 19, 500), draw(id, 20, 3) = 0) AS payload,
        [format('tag{}', draw(id * 8 + n, 21, 60)) FOR n IN range(1 + draw(id, 22, 5))] AS tags,
        [draw(id * 8 + n, 23, 100) FOR n IN range(1 + draw(id, 24, 7))] AS scores
    FROM range(getvariable('events')) AS numbers(id)
"""
NESTED = """id, kind, amount, {'id': user_id, 'country': country, 'seen': {'url': url, 'at': received}} AS visitor,
    [{'tag': tag, 'length': len(tag)} FOR tag IN tags] AS labels, title"""
TEXT_TABLES = {
    "events_csv": {
        "format": "csv",
        "columns": "id BIGINT, user_id BIGINT, received TIMESTAMP, kind STRING, country STRING, amount DOUBLE, "
        "url STRING, title STRING",
        "options": {"header": "true"},
    },
    "events_json": {
        "format": "json",
        "columns": "id BIGINT, kind STRING, amount DOUBLE, visitor STRUCT<id: BIGINT, country: STRING, "
        "seen: STRUCT<url: STRING, at: STRING>>, labels ARRAY<STRUCT<tag: STRING, length: INT>>, title STRING",
        "options": {},
    },
}

events, folder = int(sys.argv[1]), Path(sys.argv[2])
database = connect(config={"autoinstall_known_extensions": False})
database.execute("SET VARIABLE events = ?", [events])
database.execute(EVENTS)
for name, columns, rows, options in [
    ("events.parquet", "*", events, "FORMAT parquet"),
    ("events_csv.csv", "id, user_id, received, kind, country, amount, url, title", events, "FORMAT csv"),
    ("events_json.json", NESTED, events // 2, "FORMAT json"),
]:
    (folder / name).mkdir(parents=True, exist_ok=True)
    for part in range(FILES):
        query = f"SELECT {columns} FROM events WHERE id >= {rows * part // FILES} AND id < {rows * (part + 1) // FILES}"
        database.execute(f"COPY ({query}) TO ? ({options})", [str(folder / name / f"{part}{Path(name).suffix}")])
users = """SELECT id AS user_id, pick(id, 30, ['free', 'free', 'plus', 'pro']) AS plan, format('u{}@example.com', id) AS mail
    FROM range(200000) AS numbers(id)"""
database.sql(users).write_parquet(str(folder / "users.parquet"))
(folder / "text_tables.json").write_text(json.dumps(TEXT_TABLES))
