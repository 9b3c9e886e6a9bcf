-- case: every_type
SELECT * EXCEPT (bytes), hex(bytes) AS bytes FROM orc.`${data}/orc/types.orc` ORDER BY id;

-- case: some_columns_in_another_order
SELECT point.x, name, ID FROM orc.`${data}/orc/types.orc` WHERE tiny IS NOT NULL ORDER BY id;

-- case: every_codec
SELECT _metadata.file_name, count(*), sum(id), sum(length(text)) FROM orc.`${data}/orc/codecs` GROUP BY 1 ORDER BY 1;

-- case: written_in_utc
SELECT * FROM orc.`${data}/orc/zones/utc.orc` ORDER BY n;

-- case: written_in_utc_and_read_in_another_session_zone
SET TIME ZONE 'Asia/Tokyo';
SELECT * FROM orc.`${data}/orc/zones/utc.orc` ORDER BY n;

-- case: written_in_berlin
SELECT * FROM orc.`${data}/orc/zones/ber.orc` ORDER BY n;

-- case: written_in_los_angeles
SELECT * FROM orc.`${data}/orc/zones/los.orc` ORDER BY n;

-- case: written_in_a_zone_that_only_java_names
SELECT * FROM orc.`${data}/orc/zones/gmt.orc` ORDER BY n;

-- case: written_by_pyarrow
SELECT n, at, money FROM orc.`${data}/orc/pyarrow.orc` ORDER BY n;

-- case: char_and_varchar
SELECT concat(fixed, '|'), concat(short, '|') FROM orc.`${data}/orc/lengths.orc`;

-- case: stripes_in_small_splits
SET spark.sql.files.maxPartitionBytes=1500;
SELECT count(*), sum(hash(id, square, spiky, small, word, code, day, list)) FROM orc.`${data}/orc/stripes.orc`;

-- case: only_counted
SET spark.sql.files.maxPartitionBytes=1500;
SELECT count(*) FROM orc.`${data}/orc/stripes.orc`;

-- case: filters_on_the_bounds_of_stripes
CREATE TEMP VIEW f USING orc OPTIONS (path '${data}/orc/stripes.orc');
SELECT (SELECT count(*) FROM f WHERE id BETWEEN 1023 AND 1024), (SELECT sum(id) FROM f WHERE code = '05999'),
  (SELECT count(*) FROM f WHERE day > DATE'2020-02-20'), (SELECT count(*) FROM f WHERE word IS NULL),
  (SELECT count(*) FROM f WHERE id < 0 OR word = 'k3');

-- case: a_filter_on_an_old_date
SELECT n FROM orc.`${data}/orc/zones/utc.orc` WHERE day = DATE'0001-01-01';

-- case: hives_names_are_kept_without_columns
SELECT * FROM orc.`${data}/orc/unnamed.orc`;

-- case: hives_names_go_by_position
CREATE TABLE t (id BIGINT, name STRING, point STRUCT<x: INT>, later INT) USING orc LOCATION '${data}/orc/unnamed.orc';
SELECT later, point, id FROM t;

-- case: hives_names_need_all_the_columns
-- error: go by position
CREATE TEMP VIEW f (name STRING) USING orc OPTIONS (path '${data}/orc/unnamed.orc');
SELECT * FROM f;

-- case: the_first_file_gives_the_columns
SELECT * FROM orc.`${data}/orc/grown` ORDER BY id;

-- case: merged_schemas
CREATE TEMP VIEW f USING orc OPTIONS (path '${data}/orc/grown', mergeSchema true);
SELECT * FROM f ORDER BY id;

-- case: wider_types
CREATE TEMP VIEW f (id DOUBLE, tiny BIGINT, f DOUBLE, money DECIMAL(12, 4), absent STRING) USING orc OPTIONS (path '${data}/orc/types.orc');
SELECT * FROM f ORDER BY id;

-- case: another_type
-- refused: it holds int, and not string
CREATE TEMP VIEW f (id STRING) USING orc OPTIONS (path '${data}/orc/types.orc');
SELECT * FROM f ORDER BY id;

-- case: no_rows
SELECT * FROM orc.`${data}/orc/empty.orc`;

-- case: an_interval
-- refused: list the other columns
SELECT * FROM orc.`${data}/orc/interval.orc`;

-- case: beside_an_interval
CREATE TEMP VIEW f (id INT) USING orc OPTIONS (path '${data}/orc/interval.orc');
SELECT * FROM f;

-- case: writing
-- refused: writing the format orc is not supported
CREATE TABLE t USING orc LOCATION '${out}/t' AS SELECT 1 AS n;
SELECT * FROM t;
