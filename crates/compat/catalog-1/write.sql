-- Made the folder `warehouse`, which never changes. Its last entry was then deleted, as if the job had been killed just
-- after its last write. `read.sql` must always print `read.out` for it.
CREATE DATABASE shop COMMENT 'ours' WITH DBPROPERTIES (team = 'sales');
USE shop;
CREATE TABLE orders (id INT NOT NULL COMMENT 'the key', code CHAR(3), price DECIMAL(7, 2),
  tags MAP<STRING, ARRAY<STRUCT<`a b`: TIMESTAMP_NTZ>>>, day DATE)
USING json PARTITIONED BY (day) COMMENT 'one row for each' TBLPROPERTIES ('k' = 'é');
INSERT INTO orders (id, code, price, day) VALUES (1, 'a', 1.5, DATE'2026-01-01'), (2, 'bc', 20, DATE'2026-01-02');
ALTER TABLE orders ADD COLUMN note STRING;
CREATE TABLE notes USING csv OPTIONS (sep ';', header true) LOCATION 'warehouse/elsewhere' AS SELECT 'a,b' AS n;
CREATE VIEW files USING text OPTIONS (path 'warehouse/elsewhere');
SET spark.sql.session.timeZone = Asia/Tokyo;
SET spark.sql.ansi.enabled = false;
CREATE VIEW lenient (key, hour, ratio) COMMENT 'in Tokyo' AS SELECT id, hour(timestamp_seconds(0)), id / 0 FROM orders;
CREATE TABLE draft USING csv AS SELECT 3 AS n;
ALTER TABLE draft RENAME TO renamed;
CREATE TABLE days (n INT, day INT) ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' PARTITIONED BY (day) LOCATION 'warehouse/days';
ALTER TABLE days ADD PARTITION (day = 2) LOCATION 'warehouse/second_day';
INSERT INTO days VALUES (1, 1), (2, 2), (3, 3);
ALTER TABLE days DROP PARTITION (day = 1);
CREATE TABLE plain USING parquet AS SELECT 1 AS n;
ALTER TABLE plain ADD COLUMN added INT DEFAULT 7;
CREATE TABLE logged USING delta AS SELECT 8 AS n;
CREATE TABLE dropped (n INT) USING csv;
DROP TABLE dropped;
CREATE TABLE default.last USING csv AS SELECT 4 AS n;
