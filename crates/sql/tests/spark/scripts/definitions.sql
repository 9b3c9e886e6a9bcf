-- case: added_columns_are_null_in_old_rows
CREATE TABLE t (a INT, day INT) USING parquet PARTITIONED BY (day);
INSERT INTO t VALUES (1, 1);
ALTER TABLE t ADD COLUMNS (b STRING COMMENT 'new', c ARRAY<INT>);
INSERT INTO t VALUES (2, 'x', array(1), 2);
SELECT * FROM t ORDER BY a;

-- case: a_column_is_added_to_csv
CREATE TABLE t (a INT) USING csv OPTIONS (header true);
INSERT INTO t VALUES (1);
ALTER TABLE t ADD COLUMN b STRING;
INSERT INTO t VALUES (2, 'x');
SELECT * FROM t ORDER BY a;

-- case: columns_are_added_to_json
CREATE TABLE t (a INT) USING json;
INSERT INTO t VALUES (1);
ALTER TABLE t ADD COLUMNS b STRING, c DATE;
SELECT * FROM t;

-- case: a_column_cannot_be_added_twice
-- error: two columns
CREATE TABLE t (a INT) USING parquet;
ALTER TABLE t ADD COLUMN A STRING;

-- case: a_view_keeps_its_columns
CREATE TABLE t (a INT, day INT) USING parquet PARTITIONED BY (day);
CREATE VIEW v AS SELECT * FROM t;
CREATE TEMP VIEW w (x, y) AS SELECT * FROM t;
ALTER TABLE t ADD COLUMN b STRING;
INSERT INTO t VALUES (1, 'x', 2);
SELECT * FROM v, w;

-- case: a_view_keeps_its_types
CREATE TABLE t USING parquet AS SELECT 1 AS a, 2 AS b;
CREATE VIEW v AS SELECT * FROM t;
DROP TABLE t;
CREATE TABLE t USING parquet AS SELECT '5' AS b, 7L AS a;
SELECT * FROM v;

-- case: a_view_misses_a_column
-- error: no longer gives its column b
CREATE TABLE t USING parquet AS SELECT 1 AS a, 2 AS b;
CREATE VIEW v AS SELECT * FROM t;
DROP TABLE t;
CREATE TABLE t USING parquet AS SELECT 1 AS a, 2 AS c;
SELECT * FROM v;

-- case: rename_stays_in_its_database
CREATE DATABASE d;
CREATE TABLE d.t USING parquet AS SELECT 1 AS a;
ALTER TABLE d.t RENAME TO u;
CREATE TABLE d.t USING parquet AS SELECT 2 AS a;
SELECT * FROM d.t, d.u;

-- case: rename_to_a_name_that_is_taken
-- error: already exists
CREATE TABLE t (a INT) USING parquet;
CREATE TABLE u (a INT) USING parquet;
ALTER TABLE t RENAME TO u;

-- case: views_are_renamed
CREATE VIEW v AS SELECT 1 AS a;
CREATE TEMP VIEW w AS SELECT 2 AS a;
CREATE TABLE t (a INT) USING parquet;
ALTER VIEW v RENAME TO v2;
ALTER VIEW w RENAME TO w2;
SHOW VIEWS;

-- case: properties_are_set_and_unset
CREATE TABLE t (a INT) USING parquet COMMENT 'c' TBLPROPERTIES ('z' = '1', a.b = true, 'gone' = 'x');
ALTER TABLE t SET TBLPROPERTIES ('z' = '2', 'm' = 3);
ALTER TABLE t UNSET TBLPROPERTIES IF EXISTS ('gone', 'never');
SHOW TBLPROPERTIES t;

-- case: one_property
CREATE TABLE t (a INT) USING parquet TBLPROPERTIES ('k' = 'v');
SHOW TBLPROPERTIES t ('k');

-- case: a_missing_property
CREATE TABLE t (a INT) USING parquet;
SHOW TBLPROPERTIES t ('k');

-- case: a_comment_on_a_column
CREATE TABLE t (a INT, b INT) USING parquet;
ALTER TABLE t ALTER COLUMN B COMMENT 'second';
DESCRIBE t;

-- case: like_copies_columns_and_partitions
CREATE TABLE t (a VARCHAR(3) COMMENT 'c', day INT) USING csv PARTITIONED BY (day);
INSERT INTO t VALUES ('x', 1);
CREATE TABLE u LIKE t;
DESCRIBE u;

-- case: like_copies_no_rows
CREATE TABLE t USING json LOCATION '${out}/t' AS SELECT 1 AS a;
CREATE TABLE u LIKE t USING parquet;
INSERT INTO u VALUES (2);
SELECT * FROM t, u;

-- case: truncate_a_table
CREATE TABLE t USING parquet PARTITIONED BY (day) AS SELECT 1 AS a, 1 AS day;
TRUNCATE TABLE t;
INSERT INTO t VALUES (2, 2);
SELECT * FROM t;

-- case: truncate_partitions
CREATE TABLE t USING parquet PARTITIONED BY (y, m) AS SELECT * FROM VALUES (1, 1, 1), (2, 1, 2), (3, 2, 1) AS v(a, y, m);
TRUNCATE TABLE t PARTITION (m = 1);
SELECT * FROM t;

-- case: an_external_table_is_not_truncated
-- error: external table
CREATE TABLE t USING parquet LOCATION '${out}/t' AS SELECT 1 AS a;
TRUNCATE TABLE t;

-- case: drop_partitions
CREATE TABLE t USING parquet PARTITIONED BY (y, m)
AS SELECT * FROM VALUES (1, 1, 1), (2, 1, 2), (3, 2, 1), (4, 2, 2), (5, 3, 1), (6, 3, 2) AS v(a, y, m);
ALTER TABLE t DROP IF EXISTS PARTITION (m = 2, y = 1), PARTITION (y = 2, m = '2'), PARTITION (y = 9, m = 1);
SELECT * FROM t ORDER BY a;

-- case: drop_a_missing_partition
-- error: no such partition
CREATE TABLE t USING parquet PARTITIONED BY (day) AS SELECT 1 AS a, 1 AS day;
ALTER TABLE t DROP PARTITION (day = 2);

-- case: show_partitions
CREATE TABLE t USING parquet PARTITIONED BY (y, m)
AS SELECT * FROM VALUES (1, 10, 'a b'), (2, 9, 'c:d'), (3, 9, NULL) AS v(a, y, m);
SHOW PARTITIONS t;

-- case: show_some_partitions
CREATE TABLE t USING parquet PARTITIONED BY (y, m) AS SELECT * FROM VALUES (1, 1, 1), (2, 1, 2), (3, 2, 1) AS v(a, y, m);
SHOW PARTITIONS t PARTITION (m = 1);

-- case: show_partitions_of_a_plain_table
-- error: not partitioned
CREATE TABLE t (a INT) USING parquet;
SHOW PARTITIONS t;

-- case: show_columns
CREATE DATABASE d;
CREATE TABLE d.t (day INT, a INT) USING parquet PARTITIONED BY (day);
SHOW COLUMNS IN t IN d;

-- case: show_create_table
CREATE TABLE t (a INT COMMENT 'it\'s', `b c` ARRAY<STRUCT<x: DECIMAL(5, 2)>>, day DATE) USING json
OPTIONS (dateFormat 'yyyy', compression 'gzip') PARTITIONED BY (day) COMMENT 'c' TBLPROPERTIES ('k' = 'v');
SHOW CREATE TABLE t;

-- case: show_create_view
CREATE VIEW v COMMENT 'c' AS SELECT 1 AS a,
  2 AS b;
SHOW CREATE TABLE v;

-- case: a_comment_on_a_table
CREATE TABLE t (a INT) USING parquet;
COMMENT ON TABLE t IS 'new';
SHOW CREATE TABLE t;

-- case: drop_a_database_with_its_tables
CREATE DATABASE d;
CREATE DATABASE de;
CREATE TABLE d.t USING parquet AS SELECT 1 AS a;
CREATE VIEW d.v AS SELECT * FROM d.t;
DROP DATABASE d CASCADE;
DROP DATABASE IF EXISTS d;
SHOW DATABASES LIKE 'd*';

-- case: a_database_with_tables_is_not_dropped
-- error: CASCADE
CREATE DATABASE d;
CREATE TABLE d.t (a INT) USING parquet;
DROP DATABASE d;

-- case: a_missing_database_is_not_dropped
-- error: there is no database d
DROP DATABASE d;

-- case: the_current_database
CREATE VIEW v AS SELECT current_database() AS in_view;
CREATE DATABASE d;
USE d;
SELECT current_database(), current_schema(), current_catalog(), in_view FROM default.v;

-- case: defaults_fill_what_is_left_out
CREATE TABLE t (a INT, b STRING DEFAULT 'x' || 'y', c DECIMAL(5, 2) DEFAULT 1.5, d ARRAY<INT> DEFAULT array(1)) USING parquet;
INSERT INTO t (a) VALUES (1);
INSERT INTO t VALUES (2, DEFAULT, NULL, DEFAULT), (DEFAULT, 'b', DEFAULT, NULL);
INSERT INTO t BY NAME SELECT 3 AS a, 2 AS c;
SELECT * FROM t ORDER BY a

-- case: old_rows_keep_the_default_that_a_column_was_added_with
CREATE TABLE t (a INT) USING parquet;
INSERT INTO t VALUES (1);
ALTER TABLE t ADD COLUMNS (b INT DEFAULT 7);
INSERT INTO t VALUES (2, NULL);
ALTER TABLE t ALTER COLUMN b SET DEFAULT 8;
INSERT INTO t (a) VALUES (3);
ALTER TABLE t ALTER COLUMN b DROP DEFAULT;
INSERT INTO t (a) VALUES (4);
SELECT * FROM t ORDER BY a

-- case: a_filter_sees_the_default_of_old_rows
CREATE TABLE t (a INT) USING parquet;
INSERT INTO t VALUES (1);
ALTER TABLE t ADD COLUMNS (b STRING DEFAULT 'old', c DATE DEFAULT DATE'2020-01-02');
INSERT INTO t VALUES (2, 'new', NULL);
SELECT a, c FROM t WHERE b = 'old' AND c IS NOT NULL

-- case: a_default_must_fit_its_column
-- error: default
CREATE TABLE t (a INT DEFAULT 'many') USING parquet

-- case: a_default_cannot_read_a_column
-- error: default
CREATE TABLE t (a INT, b INT DEFAULT a + 1) USING parquet

-- case: show_create_table_with_a_default
CREATE TABLE t (a INT DEFAULT 1 + 2 COMMENT 'three') USING parquet;
SHOW CREATE TABLE t

-- case: a_partition_outside_the_table
CREATE TABLE t (n INT, day INT) USING parquet PARTITIONED BY (day) LOCATION '${out}/t';
INSERT INTO t VALUES (1, 1);
INSERT OVERWRITE DIRECTORY '${out}/other' USING parquet SELECT 2 AS n;
ALTER TABLE t ADD PARTITION (day = 2) LOCATION '${out}/other';
INSERT INTO t VALUES (3, 2), (4, 3);
SELECT *, (SELECT sum(n) FROM parquet.`${out}/other`) AS outside FROM t ORDER BY n

-- case: an_outside_partition_is_overwritten
CREATE TABLE t (n INT, day INT) USING parquet PARTITIONED BY (day) LOCATION '${out}/t';
INSERT INTO t VALUES (1, 1);
INSERT OVERWRITE DIRECTORY '${out}/other' USING parquet SELECT 2 AS n;
ALTER TABLE t ADD PARTITION (day = 2) LOCATION '${out}/other';
INSERT OVERWRITE t PARTITION (day = 2) VALUES (3);
SELECT *, (SELECT sum(n) FROM parquet.`${out}/other`) AS outside FROM t ORDER BY n

-- case: a_dropped_external_partition_keeps_its_files
CREATE TABLE t (n INT, day INT) USING parquet PARTITIONED BY (day) LOCATION '${out}/t';
INSERT INTO t VALUES (1, 1), (2, 2);
ALTER TABLE t DROP PARTITION (day = 1);
SELECT *, (SELECT sum(n) FROM parquet.`${out}/t`) AS files FROM t

-- case: a_dropped_external_partition_comes_back
CREATE TABLE t (n INT, day INT) USING parquet PARTITIONED BY (day) LOCATION '${out}/t';
INSERT INTO t VALUES (1, 1), (2, 2), (3, 3);
ALTER TABLE t DROP PARTITION (day = 1), PARTITION (day = 2), PARTITION (day = 3);
ALTER TABLE t ADD PARTITION (day = 1);
INSERT INTO t VALUES (4, 2);
SELECT * FROM t ORDER BY n
