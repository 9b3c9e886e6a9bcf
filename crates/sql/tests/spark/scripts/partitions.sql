-- case: a_range_is_cut_evenly
SELECT id, spark_partition_id() AS p FROM range(3, 40, 4, 4);

-- case: a_hash_puts_rows_where_spark_does
SELECT id, spark_partition_id() AS p FROM (SELECT /*+ REPARTITION(7, id) */ id FROM range(-6, 12, 1, 2)) ORDER BY id;

-- case: a_hash_of_several_keys
SELECT name, half, spark_partition_id() AS p
FROM (SELECT /*+ REPARTITION(5, name, half) */ nullif(concat('n', id), 'n3') AS name, id / 2 AS half FROM range(0, 12, 1, 3))
ORDER BY half;

-- case: a_round_robin_fills_partitions_as_spark_does
SELECT spark_partition_id() AS p, count(*) AS n FROM (SELECT /*+ REPARTITION(7) */ id FROM range(0, 10, 1, 3)) GROUP BY p ORDER BY p;

-- case: a_round_robin_over_a_power_of_two
SELECT spark_partition_id() AS p, count(*) AS n FROM (SELECT /*+ REPARTITION(8) */ id FROM range(0, 21, 1, 4)) GROUP BY 1 ORDER BY 1;

-- case: ranges_follow_each_other
SELECT spark_partition_id() AS p, min(k) AS least, max(k) AS most, count(*) AS n
FROM (SELECT /*+ REPARTITION_BY_RANGE(4, k) */ id * 37 % 101 AS k FROM range(0, 101, 1, 3)) GROUP BY 1 ORDER BY 1;

-- case: ranges_of_few_keys
SELECT k, spark_partition_id() AS p FROM (SELECT /*+ REPARTITION_BY_RANGE(5, k) */ nullif(id % 3, 0) AS k FROM range(0, 6, 1, 2)) ORDER BY k;

-- case: coalesce_joins_neighbours
SELECT id, earlier, spark_partition_id() AS p, monotonically_increasing_id() AS n
FROM (SELECT /*+ COALESCE(3) */ id, spark_partition_id() AS earlier FROM range(0, 14, 1, 7));

-- case: coalesce_adds_no_partitions
SELECT id, spark_partition_id() AS p FROM (SELECT /*+ COALESCE(9) */ id FROM range(0, 4, 1, 2));

-- case: a_rebalance_keeps_all_rows
SELECT count(*) AS n, sum(id) AS total FROM (SELECT /*+ REBALANCE(id) */ id FROM (SELECT /*+ REBALANCE */ id FROM range(0, 50, 1, 4)));

-- case: partitions_are_numbered_within_an_arm_and_across_a_union
CREATE TEMPORARY VIEW v AS SELECT id, rand(3) AS r, monotonically_increasing_id() AS own FROM range(0, 4, 1, 2);
SELECT *, spark_partition_id() AS p FROM (SELECT * FROM v UNION ALL SELECT * FROM v);

-- case: a_later_filter_runs_later
SELECT * FROM (SELECT id, rand(3) AS r, monotonically_increasing_id() AS n, uuid(1) AS u FROM range(0, 12, 1, 2)) WHERE id % 5 = 4;

-- case: a_later_filter_runs_after_a_random_filter
SELECT * FROM (SELECT id FROM range(0, 40, 1, 2) WHERE rand(9) < 0.5) WHERE id % 2 = 1;

-- case: an_offset_skips_no_numbers
SELECT id, rand(3) AS r FROM range(0, 9, 1, 1) LIMIT 2 OFFSET 3;

-- case: a_join_does_not_filter_before_a_random_column
SELECT a.id, r FROM (SELECT id, rand(3) AS r FROM range(0, 50, 1, 2)) a JOIN (SELECT * FROM range(50) WHERE id % 20 = 7) b USING (id) ORDER BY id;

-- case: a_random_column_is_not_merged_into_a_branch
SELECT id, CASE WHEN id > 3 THEN r END AS r FROM (SELECT id, rand(3) AS r FROM range(0, 6, 1, 1));

-- case: a_seeded_aggregate_and_order
SELECT id, (SELECT CAST(sum(r) AS DECIMAL(12, 5)) FROM (SELECT rand(4) AS r FROM range(0, 30000, 1, 3))) AS total FROM range(0, 6, 1, 2) ORDER BY rand(8);

-- case: a_seed_must_be_constant
-- error: must be a constant
SELECT rand(id) FROM range(2);

-- case: a_seed_must_be_whole
-- error: cannot be applied
SELECT rand('1');

-- case: a_repeatable_sample
SELECT id FROM range(0, 60, 1, 3) WHERE id < 0 UNION ALL SELECT s.id FROM (SELECT * FROM range(0, 60, 1, 3)) TABLESAMPLE (20 PERCENT) REPEATABLE (42) s;

-- case: a_filter_on_a_sample
CREATE TEMPORARY VIEW v AS SELECT * FROM range(0, 30000, 1, 2);
SELECT count(*) AS n, sum(id) AS total FROM v TABLESAMPLE (12.5 PERCENT) REPEATABLE (7) WHERE id % 3 = 0;

-- case: samples_of_all_and_of_none
CREATE TEMPORARY VIEW v AS SELECT * FROM range(0, 50, 1, 2);
SELECT (SELECT count(*) FROM v TABLESAMPLE (100 PERCENT)) AS every, (SELECT count(*) FROM v TABLESAMPLE (0 PERCENT)) AS none;

-- case: a_sample_of_rows
CREATE TEMPORARY VIEW v AS SELECT * FROM range(0, 50, 1, 4);
SELECT * FROM v TABLESAMPLE (3 ROWS);

-- case: a_limit_takes_the_first_rows
SELECT id FROM range(0, 100, 1, 30) LIMIT 7;

-- case: a_limit_after_a_filter_takes_the_first_rows
SELECT id FROM range(0, 1000, 1, 30) WHERE id % 130 = 129 LIMIT 4 OFFSET 1;

-- case: a_limit_of_a_union
SELECT * FROM (SELECT id FROM range(0, 3, 1, 2) UNION ALL SELECT id FROM range(10, 20, 1, 3)) LIMIT 5;

-- case: groups_of_one_partition_come_as_they_first_appear
SET spark.sql.adaptive.advisoryPartitionSizeInBytes=64m;
SELECT id * 7 % 5 AS k, concat('g', id % 2) AS g, count(*) AS n FROM range(0, 20, 1, 1) GROUP BY 1, 2;

-- case: an_order_reaches_first_and_collect_list
SELECT id % 3 AS k, first(id) AS top, last(id) AS bottom, collect_list(id) AS ids
FROM (SELECT id FROM range(0, 14, 1, 4) ORDER BY id DESC) GROUP BY 1 ORDER BY 1;

-- case: an_order_outlasts_a_projection_and_a_filter
SELECT id + 1 AS next FROM (SELECT id FROM range(0, 40, 1, 4) ORDER BY id % 7, id DESC) WHERE id % 3 = 0;

-- case: a_cache_keeps_its_partitions
CACHE TABLE c AS SELECT /*+ REPARTITION(4, id) */ id FROM range(0, 9, 1, 2);
SELECT id, spark_partition_id() AS p FROM c ORDER BY id;

-- case: each_rows_file
SELECT regexp_extract(input_file_name(), '^file:///.*/data/(.*)$', 1) AS file, count(*) AS n
FROM (SELECT 1 AS one FROM parquet.`${data}/orders` UNION ALL SELECT 2 FROM csv.`${data}/customers.csv`)
WHERE input_file_name() <> '' GROUP BY 1 ORDER BY 1;
