-- case: a_running_sum
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id, (SELECT sum(w) FROM u WHERE u.id <= t.id) AS s, (SELECT count(*) FROM u WHERE u.w > t.v) AS n FROM t ORDER BY id;

-- case: above_the_average_of_earlier_rows
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id FROM t WHERE v > (SELECT avg(w) FROM u WHERE u.id < t.id) ORDER BY id;

-- case: equality_beside_a_range
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id, (SELECT max(w) FROM u WHERE u.id = t.id AND u.w <= t.v) AS m FROM t ORDER BY id;

-- case: either_of_two_keys
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id, (SELECT max(u.g) FROM u WHERE u.id = t.id OR u.w = t.v) AS m FROM t ORDER BY id;

-- case: a_null_safe_key
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id, (SELECT count(*) FROM u WHERE u.g <=> t.g) AS n, (SELECT max(id) FROM u WHERE u.w <=> t.v) AS m FROM t ORDER BY id;

-- case: a_key_of_another_type
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id, (SELECT count(*) + 1 FROM u WHERE u.id = CAST(t.id AS BIGINT)) AS n FROM t ORDER BY id;

-- case: the_latest_match
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id, (SELECT u.g FROM u WHERE u.id <= t.id ORDER BY w DESC LIMIT 1) AS g FROM t ORDER BY id;

-- case: the_second_match
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT t.id, x.w FROM t, LATERAL (SELECT w FROM u WHERE u.id <= t.id ORDER BY w LIMIT 2 OFFSET 1) x ORDER BY 1, 2;

-- case: a_count_with_having
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id, (SELECT count(*) FROM u WHERE u.id = t.id HAVING count(*) < 2) AS n FROM t ORDER BY id;

-- case: a_distinct_count
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id, (SELECT count(DISTINCT u.g) FROM u WHERE u.id = t.id) AS a, (SELECT count(DISTINCT u.g) + sum(w) FROM u WHERE u.id <= t.id) AS b FROM t ORDER BY id;

-- case: an_aggregate_with_a_default
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id, (SELECT coalesce(sum(w), -1) FROM u WHERE u.id = t.id) AS a, (SELECT sort_array(collect_list(w)) FROM u WHERE u.id > t.id + 6) AS b FROM t ORDER BY id;

-- case: an_outer_column_in_the_select_list
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
SELECT id, (SELECT t.v * 2) AS b FROM t ORDER BY id;

-- case: exists_over_a_union
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.id = t.id UNION ALL SELECT 1 FROM u WHERE u.w = t.v) ORDER BY id;

-- case: exists_over_groups
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id FROM t WHERE EXISTS (SELECT u.id FROM u WHERE u.id <= t.id GROUP BY u.id HAVING count(*) = 1) ORDER BY id;

-- case: not_exists_with_a_limit
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE u.id = t.id LIMIT 1) ORDER BY id;

-- case: exists_as_a_value
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id, EXISTS (SELECT 1 FROM u WHERE u.w > t.v AND u.id < 5) AS e FROM t ORDER BY id;

-- case: exists_over_a_join
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u JOIN (SELECT 1 AS k) z ON z.k = u.id AND u.id = t.id) ORDER BY id;

-- case: in_the_best_two
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id FROM t WHERE v IN (SELECT w FROM u WHERE u.w <= t.v ORDER BY w DESC LIMIT 2) ORDER BY id;

-- case: not_in_with_a_range
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id FROM t WHERE g NOT IN (SELECT max(u.g) FROM u WHERE u.id <= t.id) ORDER BY id;

-- case: a_subquery_before_in
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id FROM t WHERE (SELECT max(w) FROM u WHERE u.id = t.id) IN (SELECT w FROM u WHERE w > 20) ORDER BY id;

-- case: an_outer_column_before_in
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.id = t.id AND u.w IN (SELECT v FROM t)) ORDER BY id;

-- case: a_window_inside
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id, (SELECT max(g) FROM (SELECT u.g, row_number() OVER (ORDER BY u.g DESC) AS r FROM u WHERE u.id = t.id) WHERE r = 1) AS m FROM t ORDER BY id;

-- case: two_levels
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id, (SELECT count(*) FROM u WHERE u.id <= t.id AND w >= (SELECT avg(v) FROM t x WHERE x.id <= u.id)) AS n FROM t ORDER BY id;

-- case: beside_a_grouping
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT g, sum(v) AS s FROM t GROUP BY g HAVING (SELECT count(*) FROM u WHERE u.g >= t.g) < 4 ORDER BY g;

-- case: inside_an_aggregate
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT sum((SELECT count(*) FROM u WHERE u.id < t.id)) AS n FROM t;

-- case: one_subquery_twice
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id FROM t WHERE (SELECT count(*) FROM u WHERE u.id < t.id) BETWEEN 1 AND 2 ORDER BY id;

-- case: too_many_rows_in_a_range
-- error: more than one row
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT id, (SELECT w FROM u WHERE u.id = t.id AND (u.w <= t.v OR u.w IS NULL)) AS w FROM t;

-- case: lateral
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT t.id, x.* FROM t, LATERAL (SELECT u.g, w FROM u WHERE u.id = t.id) x ORDER BY 1, 2;

-- case: lateral_left_with_a_limit
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT t.id, x.g FROM t LEFT JOIN LATERAL (SELECT u.g FROM u WHERE u.id = t.id ORDER BY u.g DESC LIMIT 1) x ON true ORDER BY 1;

-- case: lateral_with_a_condition
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT * FROM t JOIN LATERAL (SELECT count(*) AS n FROM u WHERE u.id = t.id) x ON n < id ORDER BY id;

-- case: lateral_values_in_a_chain
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
SELECT * FROM t, LATERAL (SELECT v + 1 AS a) x, LATERAL (SELECT a * id AS b) y ORDER BY id;

-- case: lateral_over_a_left_join
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT t.id, x.* FROM t, LATERAL (SELECT a.w, b.w AS z FROM (SELECT * FROM u WHERE u.id = t.id) a LEFT JOIN u b ON a.g = b.g AND b.w <= t.v) x ORDER BY 1, 2, 3;

-- case: lateral_over_a_right_join
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT t.id, x.* FROM t, LATERAL (SELECT a.w, b.w AS z FROM u b RIGHT JOIN (SELECT * FROM u WHERE u.id = t.id) a ON a.w < b.w) x ORDER BY 1, 2, 3;

-- case: lateral_on_both_sides_of_a_join
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT t.id, x.* FROM t, LATERAL (SELECT a.w, b.w AS z FROM (SELECT * FROM u WHERE u.id = t.id) a JOIN (SELECT * FROM u WHERE u.w <= t.v + 5) b ON a.g = b.g) x ORDER BY 1, 2, 3;

-- case: lateral_over_a_generator
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
SELECT t.id, x.s FROM t, LATERAL (SELECT sum(e) AS s FROM (SELECT explode(array(t.id, t.v)) AS e)) x ORDER BY 1;

-- case: lateral_over_except
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT t.id, x.g FROM t, LATERAL (SELECT u.g FROM u WHERE u.id <= t.id EXCEPT SELECT t.g) x ORDER BY 1, 2;

-- case: in_an_outer_joins_condition
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT t.id, u.w FROM t LEFT JOIN u ON u.id = t.id AND u.w IN (SELECT v FROM t) ORDER BY 1, 2;

-- case: exists_in_an_outer_joins_condition
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT t.id, u.w FROM t LEFT JOIN u ON u.id = t.id AND EXISTS (SELECT 1 FROM t x WHERE x.v > u.w AND x.id < 4) ORDER BY 1, 2;

-- case: a_value_in_an_outer_joins_condition
CREATE TEMP VIEW t AS SELECT * FROM VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'b', 30), (4, NULL, 30), (5, 'c', 50) AS t(id, g, v);
CREATE TEMP VIEW u AS SELECT * FROM VALUES (1, 'a', 10), (1, 'b', NULL), (3, 'b', 31), (NULL, NULL, 30), (9, 'z', 90) AS u(id, g, w);
SELECT t.id, u.w FROM t LEFT JOIN u ON u.id = t.id AND u.w > (SELECT min(v) FROM t) ORDER BY 1, 2;

-- case: a_literals_own_name_does_not_hide_an_outer_column
SELECT x.* FROM VALUES (1, 2) t(a, b), LATERAL (SELECT 'a' k, a z UNION ALL SELECT 'b', b) x ORDER BY 1;

-- case: an_aggregate_follows_its_subquerys_order
SELECT id, (SELECT collect_list(n) FROM (SELECT n FROM VALUES (1, 'x'), (1, 'z'), (1, 'y') u(id, n) WHERE u.id = t.id ORDER BY n DESC)) AS a
FROM VALUES (1) t(id);

