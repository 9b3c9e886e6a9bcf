-- case: error_array_index
-- error: out of bounds
CREATE TEMPORARY VIEW products USING parquet OPTIONS (path '${data}/products');

SELECT product_id AS product_id, tags[0] AS first_tag FROM products ORDER BY product_id;

-- case: error_bad_cast
-- error: cannot cast 'n/a' to int
SELECT id AS id, CAST(qty AS INT) AS qty
FROM VALUES (1, '10'), (2, 'n/a') AS t(id, qty)
ORDER BY id;

-- case: error_divide_by_zero
-- error: division by zero
SELECT id AS id, CAST(spend AS DOUBLE) / clicks AS cost_per_click
FROM VALUES (1, 10, 4), (2, 5, 0) AS t(id, spend, clicks)
ORDER BY id;

-- case: error_integer_overflow
-- error: overflow
SELECT id AS id, cents * units AS total
FROM (SELECT id, CAST(c AS INT) AS cents, CAST(u AS INT) AS units
      FROM VALUES (1, 100, 3), (2, 2000000000, 2) AS t(id, c, u)) v
ORDER BY id;

-- case: error_missing_path
-- error: no such file or folder
CREATE TEMPORARY VIEW late (order_id BIGINT) USING parquet OPTIONS (path '${data}/not_delivered_yet/');

SELECT count(*) AS n FROM late;

-- case: error_scalar_subquery_rows
-- error: more than one row
SELECT id AS id, (SELECT rate FROM VALUES (7), (19) AS r(rate)) AS rate
FROM VALUES (1), (2) AS t(id)
ORDER BY id;

-- case: etl_calendar_fill
-- Days without orders must still get a row.
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');

WITH days AS (SELECT explode(sequence(DATE '2024-02-20', DATE '2024-03-05', INTERVAL 1 DAY)) AS day)
SELECT CAST(d.day AS STRING) AS day, count(o.order_id) AS orders
FROM days d LEFT JOIN orders o ON to_date(o.order_ts) = d.day AND o.status = 'delivered'
GROUP BY d.day
ORDER BY d.day;

-- case: etl_cohort_retention
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');
CREATE TEMPORARY VIEW customers USING parquet OPTIONS (path '${data}/customers');

SELECT date_format(c.SignupDate, 'yyyy-MM') AS cohort,
       CAST(months_between(trunc(o.order_ts, 'MM'), trunc(c.SignupDate, 'MM')) AS INT) AS month_no,
       count(DISTINCT c.CustomerID) AS active
FROM customers c JOIN orders o ON o.customer_id = c.CustomerID
WHERE o.status NOT IN ('cancelled', 'returned')
GROUP BY ALL
ORDER BY cohort, month_no;

-- case: etl_collect_sorted
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');

SELECT customer_id AS customer_id,
       CAST(sort_array(collect_list(product_id)) AS STRING) AS products,
       concat_ws('|', sort_array(collect_set(coupon))) AS coupons,
       size(collect_list(coupon)) AS coupons_used
FROM orders
WHERE customer_id <= 10
GROUP BY customer_id
ORDER BY customer_id;

-- case: etl_cube
-- grouping() tells a real NULL from a subtotal.
CREATE TEMPORARY VIEW customers USING parquet OPTIONS (path '${data}/customers');

SELECT Country AS country, Tier AS tier, grouping(Country) AS all_countries, grouping(Tier) AS all_tiers,
       count(*) AS customers
FROM customers
GROUP BY CUBE (Country, Tier)
ORDER BY all_countries, all_tiers, country NULLS LAST, tier NULLS LAST;

-- case: etl_dedupe_latest
-- The newest change per order from a gzipped change feed that repeats rows.
CREATE TEMPORARY VIEW updates USING csv
OPTIONS (path '${data}/order_updates.csv.gz', header 'true', inferSchema 'true');

WITH ranked AS (
  SELECT *, row_number() OVER (PARTITION BY order_id ORDER BY updated_at DESC, seq DESC) AS rn
  FROM updates
)
SELECT order_id AS order_id, seq AS seq, status AS status
FROM ranked
WHERE rn = 1 AND op != 'D'
ORDER BY order_id;

-- case: etl_funnel
CREATE TEMPORARY VIEW events USING parquet OPTIONS (path '${data}/events');

WITH steps AS (
  SELECT to_date(ts) AS day, user_id,
         min(CASE WHEN type = 'view' THEN ts END) AS viewed,
         min(CASE WHEN type = 'cart' THEN ts END) AS carted,
         min(CASE WHEN type = 'purchase' THEN ts END) AS bought
  FROM events WHERE user_id IS NOT NULL
  GROUP BY to_date(ts), user_id
)
SELECT CAST(day AS STRING) AS day, count(viewed) AS viewers,
       count(*) FILTER (WHERE carted > viewed) AS carters,
       count(*) FILTER (WHERE bought > carted) AS buyers,
       count(bought) / count(*) AS conversion
FROM steps
GROUP BY day
ORDER BY day;

-- case: etl_lateral_view
CREATE TEMPORARY VIEW events USING parquet OPTIONS (path '${data}/events');
CREATE TEMPORARY VIEW products USING parquet OPTIONS (path '${data}/products');

SELECT tag AS tag, count(*) AS lines, sum(line.qty) AS units
FROM (SELECT item.product_id, item.qty FROM events LATERAL VIEW explode(items) i AS item WHERE type = 'purchase') line
JOIN products p ON p.product_id = line.product_id
LATERAL VIEW OUTER explode(p.tags) t AS tag
GROUP BY tag
ORDER BY tag NULLS LAST;

-- case: etl_percentiles
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');

SELECT status AS status, percentile(quantity, 0.9) AS p90, percentile(unit_price, 0.5) AS p50_price,
       percentile_approx(quantity, 0.5) AS p50_approx, stddev(quantity) AS sd,
       max_by(order_id, order_ts) AS latest_order
FROM orders
GROUP BY status
ORDER BY status;

-- case: etl_pivot
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');

SELECT product_id AS product_id, delivered AS delivered, returned AS returned, open AS open
FROM (SELECT product_id, status, quantity FROM orders WHERE product_id <= 110)
PIVOT (sum(quantity) FOR status IN ('delivered', 'returned', 'new' AS open))
ORDER BY product_id;

-- case: etl_rollup
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');
CREATE TEMPORARY VIEW products USING parquet OPTIONS (path '${data}/products');

SELECT p.category AS category, o.status AS status, grouping_id() AS level,
       CAST(sum(o.quantity * o.unit_price * (1 - nvl(o.discount, 0))) AS STRING) AS net
FROM orders o JOIN products p USING (product_id)
WHERE p.category IN ('kitchen', 'tech')
GROUP BY p.category, o.status WITH ROLLUP
ORDER BY level, category, status;

-- case: etl_scd2_lookup
-- The tier each customer had on the day of the order.
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');
CREATE TEMPORARY VIEW tiers USING csv OPTIONS (path '${data}/customer_tiers.csv', header 'true', delimiter '|');

WITH history AS (
  SELECT CAST(customer_id AS INT) AS customer_id, tier,
         to_date(valid_from, 'dd/MM/yyyy') AS valid_from,
         coalesce(to_date(nullif(valid_to, 'NULL'), 'dd/MM/yyyy'), DATE '9999-12-31') AS valid_to
  FROM tiers
)
SELECT coalesce(h.tier, 'none') AS tier, count(*) AS orders, sum(o.quantity) AS units
FROM orders o
LEFT JOIN history h
  ON h.customer_id = o.customer_id AND to_date(o.order_ts) >= h.valid_from AND to_date(o.order_ts) < h.valid_to
GROUP BY 1
ORDER BY 1;

-- case: etl_sessionise
-- A visit ends after 30 idle minutes.
CREATE TEMPORARY VIEW events USING parquet OPTIONS (path '${data}/events');

WITH gaps AS (
  SELECT user_id, event_id, ts,
         unix_timestamp(ts) - unix_timestamp(lag(ts) OVER (PARTITION BY user_id ORDER BY ts, event_id)) AS gap
  FROM events WHERE user_id IS NOT NULL
), numbered AS (
  SELECT *, sum(IF(gap IS NULL OR gap > 1800, 1, 0)) OVER (PARTITION BY user_id ORDER BY ts, event_id) AS visit
  FROM gaps
)
SELECT user_id AS user_id, visit AS visit, count(*) AS events,
       CAST(max(ts) AS LONG) - CAST(min(ts) AS LONG) AS seconds
FROM numbered
WHERE user_id <= 4
GROUP BY user_id, visit
ORDER BY user_id, visit;

-- case: fn_arrays_and_maps
CREATE TEMPORARY VIEW products USING parquet OPTIONS (path '${data}/products');

SELECT product_id AS product_id, size(tags) AS tag_count, array_contains(tags, 'sale') AS on_sale,
       CAST(transform(filter(tags, t -> t != 'bulk'), t -> upper(t)) AS STRING) AS labels,
       stock['south'] AS south, aggregate(map_values(stock), 0, (acc, n) -> acc + n) AS in_stock,
       CAST(p.size AS STRING) AS dimensions
FROM products p
ORDER BY product_id;

-- case: fn_date_arithmetic
CREATE TEMPORARY VIEW customers USING parquet OPTIONS (path '${data}/customers');

SELECT CustomerID AS id, datediff('2024-03-01', SignupDate) AS days,
       CAST(add_months(SignupDate, 6) AS STRING) AS renewal,
       CAST(date_sub(SignupDate, 31) AS STRING) AS month_before,
       CAST(last_day(date_add(SignupDate, 1)) AS STRING) AS month_end,
       months_between(DATE '2024-02-29', SignupDate) AS months, weekofyear(SignupDate) AS week
FROM customers
WHERE CustomerID <= 8
ORDER BY id;

-- case: fn_date_format
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');

SELECT order_id AS order_id, date_format(order_ts, 'yyyyMMdd') AS day_key,
       date_format(order_ts, 'EEE d MMM yy, hh:mm a') AS label,
       date_format(order_ts, "yyyy-MM-dd'T'HH:mm:ss") AS iso
FROM orders
WHERE order_id <= 1006
ORDER BY order_id;

-- case: fn_json_strings
CREATE TEMPORARY VIEW events USING parquet OPTIONS (path '${data}/events');

SELECT event_id AS event_id, get_json_object(payload, '$.ab') AS variant,
       from_json(payload, 'ab STRING, ms INT').ms AS ms,
       to_json(named_struct('user', user_id, 'device', device)) AS doc
FROM events
WHERE payload IS NOT NULL AND event_id <= 90
ORDER BY event_id;

-- case: fn_keys_and_buckets
-- Keys already stored downstream: they must come out the same.
CREATE TEMPORARY VIEW customers USING parquet OPTIONS (path '${data}/customers');

SELECT CustomerID AS id, md5(concat_ws('|', FullName, Email, Country)) AS row_hash,
       sha2(lower(Email), 256) AS email_hash, pmod(hash(CustomerID), 16) AS bucket,
       xxhash64(FullName, CustomerID) AS surrogate, lpad(CustomerID, 6, '0') AS padded
FROM customers
WHERE CustomerID <= 8
ORDER BY id;

-- case: fn_regexp_extract
CREATE TEMPORARY VIEW events USING parquet OPTIONS (path '${data}/events');

SELECT event_id AS event_id, regexp_extract(url, '/p/(\\d+)', 1) AS product,
       url RLIKE 'utm_source=(mail|ads)' AS campaign, split(url, '[/?]')[3] AS section,
       parse_url(url, 'QUERY', 'utm_source') AS source
FROM events
WHERE event_id <= 15
ORDER BY event_id;

-- case: fn_time_zones
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');

SELECT order_id AS order_id,
       CAST(from_utc_timestamp(order_ts, 'America/New_York') AS STRING) AS new_york,
       hour(from_utc_timestamp(order_ts, 'Europe/Berlin')) AS berlin_hour,
       from_unixtime(unix_timestamp(order_ts) + 3600) AS hour_later,
       CAST(date_trunc('WEEK', order_ts) AS STRING) AS week_start
FROM orders
WHERE order_id <= 1006
ORDER BY order_id;

-- case: join_full_using
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');

WITH jan AS (SELECT product_id, sum(quantity) AS units FROM orders
             WHERE status = 'shipped' AND order_ts >= '2024-01-01' AND order_ts < '2024-02-01' GROUP BY product_id),
     feb AS (SELECT product_id, sum(quantity) AS units FROM orders
             WHERE status = 'shipped' AND order_ts >= '2024-02-01' AND order_ts < '2024-03-01' GROUP BY product_id)
SELECT product_id AS product_id, jan.units AS jan_units, feb.units AS feb_units
FROM jan FULL OUTER JOIN feb USING (product_id)
ORDER BY product_id;

-- case: join_inner_left_right
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');
CREATE TEMPORARY VIEW customers USING parquet OPTIONS (path '${data}/customers');

SELECT 'inner' AS kind, count(*) AS n, count(o.order_id) AS orders, count(c.CustomerID) AS customers
FROM orders o INNER JOIN customers c ON o.customer_id = c.CustomerID
UNION ALL
SELECT 'left', count(*), count(o.order_id), count(c.CustomerID)
FROM orders o LEFT OUTER JOIN customers c ON o.customer_id = c.CustomerID AND c.Tier = 'gold'
UNION ALL
SELECT 'right', count(*), count(o.order_id), count(c.CustomerID)
FROM orders o RIGHT JOIN customers c ON o.customer_id = c.CustomerID AND o.quantity > 5
UNION ALL
SELECT 'cross', count(*), count(o.order_id), count(c.ReferrerID)
FROM orders o CROSS JOIN customers c
ORDER BY kind;

-- case: join_null_safe
CREATE TEMPORARY VIEW customers USING parquet OPTIONS (path '${data}/customers');

SELECT a.CustomerID AS id, count(*) AS peers, a.Tier <=> NULL AS no_tier
FROM customers a JOIN customers b ON a.Country <=> b.Country AND a.Tier <=> b.Tier
WHERE a.CustomerID <= 20
GROUP BY a.CustomerID, a.Tier
ORDER BY id;

-- case: join_semi_anti
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');
CREATE TEMPORARY VIEW customers USING parquet OPTIONS (path '${data}/customers');

SELECT c.CustomerID AS id, c.FullName AS name
FROM customers c
LEFT SEMI JOIN orders o ON o.customer_id = c.CustomerID AND o.status = 'returned'
LEFT ANTI JOIN orders x ON x.customer_id = c.CustomerID AND x.status = 'cancelled'
ORDER BY id;

-- case: limit_offset
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');

SELECT order_id AS order_id, CAST(total AS STRING) AS total
FROM (SELECT order_id, quantity * unit_price AS total FROM orders ORDER BY total DESC, order_id LIMIT 20 OFFSET 5) page
ORDER BY order_id DESC
LIMIT 7 OFFSET 2;

-- case: read_csv_all_strings
-- Without inferSchema every column is a string, so max() compares text.
CREATE TEMPORARY VIEW orders USING csv OPTIONS (path '${data}/orders.csv', header 'true');

SELECT status AS status, max(customer_id) AS max_customer, min(unit_price) AS min_price,
       max(order_ts) AS latest
FROM orders
GROUP BY status
ORDER BY status;

-- case: read_csv_dirty_rows
-- The default mode keeps short, long and unparsable rows, with NULL in the bad fields.
CREATE TEMPORARY VIEW feed (sku STRING, qty INT, cost DECIMAL(8,2), delivered DATE)
USING csv OPTIONS (path '${data}/supplier_feed.csv', header 'true');

SELECT sku AS sku, qty AS qty, CAST(cost AS STRING) AS cost, CAST(delivered AS STRING) AS delivered
FROM feed
ORDER BY sku;

-- case: read_csv_inferred
-- The orders export, with types left to inference.
CREATE TEMPORARY VIEW orders USING csv
OPTIONS (path "${data}/orders.csv", header "true", inferSchema "true");

SELECT note AS note, count(*) AS orders, count(customer_id) AS with_customer,
       sum(quantity * unit_price) AS gross, CAST(max(order_ts) AS STRING) AS latest
FROM orders
GROUP BY note
ORDER BY coalesce(note, '');

-- case: read_csv_multiline
CREATE TEMPORARY VIEW tickets USING csv
OPTIONS (path '${data}/tickets.csv', header 'true', inferSchema 'true', multiLine 'true', escape '"');

SELECT `Ticket ID` AS `Ticket Id`, `customer id` AS customerId, Body AS body, length(body) AS chars
FROM tickets
ORDER BY `Ticket ID`;

-- case: read_csv_schema_and_options
CREATE OR REPLACE TEMP VIEW tiers (customer_id INT, tier STRING, valid_from DATE, valid_to DATE)
USING csv
OPTIONS (path '${data}/customer_tiers.csv', header true, sep '|', nullValue 'NULL', dateFormat 'dd/MM/yyyy');

SELECT tier AS tier, count(*) AS versions, count(valid_to) AS closed,
       CAST(min(valid_from) AS STRING) AS first_from, CAST(max(valid_to) AS STRING) AS last_to
FROM tiers
GROUP BY tier
ORDER BY tier;

-- case: read_json_and_csv_join
CREATE TEMPORARY VIEW customers USING csv OPTIONS (path '${data}/customers.csv', header 'true', inferSchema 'true');

SELECT c.FullName AS customer, c.City AS city, p.name AS product, p.size.weightG AS grams
FROM parquet.`${data}/orders` o
JOIN customers c ON c.CustomerID = o.customer_id
JOIN json.`${data}/products.jsonl` p ON p.product_id = o.product_id
WHERE o.order_id <= 1015
ORDER BY o.order_id;

-- case: read_json_nested
CREATE TEMPORARY VIEW events USING json OPTIONS (path '${data}/events.jsonl');

SELECT coalesce(device.os, 'unknown') AS os, count(*) AS events,
       sum(CASE WHEN device.isMobile THEN 1 ELSE 0 END) AS mobile,
       count(items) AS with_items, min(ts) AS first_ts
FROM events
GROUP BY 1
ORDER BY 1;

-- case: read_parquet_far_timestamps
-- Open-ended rows end in the year 9999, stored as INT96.
CREATE TEMPORARY VIEW shipping_rates USING parquet OPTIONS (path '${data}/shipping_rates');

SELECT rate_id AS rate_id, CAST(CAST(valid_to AS DATE) AS STRING) AS valid_to,
       valid_to > TIMESTAMP '2024-06-01 00:00:00' AS is_current
FROM shipping_rates
ORDER BY rate_id;

-- case: read_parquet_partitioned
-- month comes back as a number, Asia%2FPacific is unescaped, the default partition is NULL.
SELECT month AS month, region AS region, count(*) AS sales, CAST(sum(amount) AS STRING) AS amount
FROM parquet.`${data}/sales`
GROUP BY month, region
ORDER BY month, region NULLS LAST;

-- case: read_parquet_path
SELECT order_id AS order_id, CAST(unit_price AS STRING) AS unit_price, note AS note
FROM parquet.`${data}/orders`
WHERE order_ts >= '2024-02-28' AND order_ts < '2024-03-02'
ORDER BY order_id;

-- case: read_table_location
CREATE DATABASE IF NOT EXISTS raw LOCATION '${out}/raw';
CREATE TABLE raw.sales USING parquet LOCATION '${data}/sales';
MSCK REPAIR TABLE raw.sales;
USE raw;

SELECT count(*) AS sales, sum(units) AS units, count(region) AS with_region
FROM sales
WHERE month = 10 AND (region IS NULL OR region = 'Asia/Pacific');

-- case: script_comments_and_strings
/* Header comment; with a semicolon and an 'open quote */
SET spark.sql.adaptive.enabled=true;
SET spark.sql.autoBroadcastJoinThreshold = 20m; -- tuning; no effect on the rows
CREATE OR REPLACE TEMPORARY VIEW `notes` AS
SELECT * FROM VALUES (1, "gift; no invoice"), (2, 'O\'Hara'), (3, 'a -- b'), (4, "say \"hi\""), (5, 'tab\there')
AS t(id, `free text`);
CACHE TABLE notes;

SELECT id AS id, `free text` AS body, length(`free text`) AS chars, "id" AS quoted
FROM notes
ORDER BY id

-- case: sem_array_functions
SELECT id AS id, CAST(array_sort(xs) AS STRING) AS sorted, array_position(xs, 5) AS five_at,
       CAST(array_remove(xs, 1) AS STRING) AS without_ones, element_at(xs, 1) AS head, xs[1] AS next_one
FROM VALUES (1, array(1, 5, 1)), (2, array(2, NULL, 1)) AS t(id, xs)
ORDER BY id;

-- case: sem_array_subscript
-- Subscripts count from 0.
CREATE TEMPORARY VIEW products USING parquet OPTIONS (path '${data}/products');

SELECT product_id AS product_id, tags[0] AS first_tag
FROM products
WHERE product_id IN (101, 102, 103, 104, 109)
ORDER BY product_id;

-- case: sem_case_insensitive_names
CREATE TEMPORARY VIEW customers USING parquet OPTIONS (path '${data}/customers');

SELECT C.customerid AS CustomerId, c.FULLNAME AS fullName, `country` AS COUNTRY
FROM Customers c
WHERE TIER = 'gold'
ORDER BY CUSTOMERID;

-- case: sem_cast_to_string
CREATE TEMPORARY VIEW events USING parquet OPTIONS (path '${data}/events');

SELECT event_id AS event_id, CAST(ts AS STRING) AS ts, CAST(CAST(event_id AS DOUBLE) * 5000000 AS STRING) AS big,
       CAST(event_id > 3 AS STRING) AS flag
FROM events
WHERE event_id <= 8
ORDER BY event_id;

-- case: sem_concat_null
SELECT id AS id, concat(city, ', ', country) AS with_concat, city || ', ' || country AS with_pipes,
       concat_ws(', ', city, country) AS with_separator
FROM VALUES (1, 'Köln', 'DE'), (2, NULL, 'FR'), (3, NULL, NULL) AS t(id, city, country)
ORDER BY id;

-- case: sem_day_of_week
-- Sunday is 1.
SELECT CAST(d AS STRING) AS day, extract(DOW FROM d) AS dow, date_part('dow', d) AS dow_part
FROM VALUES (DATE '2024-03-09'), (DATE '2024-03-10'), (DATE '2024-03-11') AS t(d)
ORDER BY day;

-- case: sem_decimal_arithmetic
-- 1.19 is a decimal, and each operator has its own result scale.
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');

SELECT order_id AS order_id, CAST(unit_price * 1.19 AS STRING) AS with_tax,
       CAST(unit_price / quantity AS STRING) AS each_part,
       CAST(unit_price * (1 - discount) AS STRING) AS net, 0.1 + 0.2 = 0.3 AS exact
FROM orders
WHERE order_id <= 1010
ORDER BY order_id;

-- case: sem_integer_division
SELECT id AS id, a / b AS ratio, a % b AS remainder
FROM VALUES (1, 7, 2), (2, -7, 2), (3, 1, 3), (4, 6, 3), (5, NULL, 2) AS t(id, a, b)
ORDER BY id;

-- case: sem_log
-- log(x) is the natural logarithm, and NULL where it is undefined.
SELECT n AS n, log(CAST(n AS DOUBLE)) AS natural_log, log10(CAST(n AS DOUBLE)) AS base_10
FROM VALUES (0), (1), (10), (1000) AS t(n)
ORDER BY n;

-- case: sem_not_in_under_or
-- The NULL in the list makes NOT IN unknown, also when it is one side of an OR.
SELECT id AS id
FROM VALUES (1), (2), (3) AS t(id)
WHERE id = 3 OR id NOT IN (SELECT blocked FROM VALUES (1), (NULL) AS b(blocked))
ORDER BY id;

-- case: sem_not_in_with_nulls
-- orders.customer_id holds NULLs, so the first NOT IN is never true.
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');
CREATE TEMPORARY VIEW customers USING parquet OPTIONS (path '${data}/customers');

SELECT 'not in' AS form, count(*) AS n FROM customers WHERE CustomerID NOT IN (SELECT customer_id FROM orders)
UNION ALL
SELECT 'not in, filtered', count(*) FROM customers
WHERE CustomerID NOT IN (SELECT customer_id FROM orders WHERE customer_id IS NOT NULL)
UNION ALL
SELECT 'not in, empty', count(*) FROM customers WHERE ReferrerID NOT IN (SELECT customer_id FROM orders WHERE quantity > 99)
UNION ALL
SELECT 'not exists', count(*) FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.CustomerID)
ORDER BY form;

-- case: sem_null_ordering
-- NULL is the smallest value: first ascending, last descending, in windows too.
SELECT id AS id, score AS score, row_number() OVER (ORDER BY score DESC, id) AS place
FROM VALUES (1, 30), (2, NULL), (3, 10), (4, 20), (5, NULL) AS t(id, score)
ORDER BY score, id;

-- case: sem_regexp_replace
-- Every match is replaced, and backslashes in literals are escapes.
SELECT id AS id, regexp_replace(phone, '[^0-9]', '') AS digits, regexp_replace(phone, '\\s+', '_') AS joined,
       regexp_replace(phone, '([0-9]{2})([0-9]{2})', '$2$1') AS swapped
FROM VALUES (1, '+49 (30) 5550 1234'), (2, '555-0100'), (3, NULL) AS t(id, phone)
ORDER BY id;

-- case: sem_rounding
SELECT id AS id, round(x, 2) AS two_places, round(x) AS whole, floor(x) AS down, ceil(x) AS up, CAST(x AS INT) AS truncated
FROM (SELECT id, CAST(s AS DOUBLE) AS x
      FROM VALUES (1, '2.5'), (2, '-2.5'), (3, '1.005'), (4, '0.285'), (5, '1234.565') AS t(id, s)) v
ORDER BY id;

-- case: sem_substring
SELECT id AS id, substr(code, -3) AS last_three, substring(code, 0, 4) AS from_zero,
       substring(code, 2, 3) AS middle, initcap(code) AS title
FROM VALUES (1, 'WINTER-25'), (2, 'são paulo'), (3, 'ab') AS t(id, code)
ORDER BY id;

-- case: set_operations
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');

WITH a AS (SELECT customer_id FROM orders WHERE status = 'delivered'),
     b AS (SELECT customer_id FROM orders WHERE status = 'shipped')
SELECT 'union' AS op, count(*) AS n FROM (SELECT * FROM a UNION SELECT * FROM b)
UNION ALL SELECT 'intersect', count(*) FROM (SELECT * FROM a INTERSECT SELECT * FROM b)
UNION ALL SELECT 'intersect all', count(*) FROM (SELECT * FROM a INTERSECT ALL SELECT * FROM b)
UNION ALL SELECT 'except', count(*) FROM (SELECT * FROM a EXCEPT SELECT * FROM b)
UNION ALL SELECT 'except all', count(*) FROM (SELECT * FROM a EXCEPT ALL SELECT * FROM b)
ORDER BY op;

-- case: subquery_correlated_and_scalar
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');
CREATE TEMPORARY VIEW products USING parquet OPTIONS (path '${data}/products');

SELECT p.product_id AS product_id,
       (SELECT count(*) FROM orders o WHERE o.product_id = p.product_id AND o.status = 'returned') AS returns,
       (SELECT max(o.quantity) FROM orders o WHERE o.product_id = p.product_id) AS largest,
       (SELECT count(*) FROM orders) AS all_orders
FROM products p
WHERE p.price > (SELECT avg(price) FROM products)
   OR NOT EXISTS (SELECT 1 FROM orders o WHERE o.product_id = p.product_id)
ORDER BY product_id;

-- case: window_forward_fill
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');

SELECT order_id AS order_id,
       last(coupon, true) OVER (PARTITION BY customer_id ORDER BY order_ts) AS last_coupon,
       lead(order_id, 1, -1) OVER (PARTITION BY customer_id ORDER BY order_ts) AS next_order,
       sum(quantity) OVER (PARTITION BY customer_id ORDER BY order_ts
                           RANGE BETWEEN INTERVAL 30 DAYS PRECEDING AND CURRENT ROW) AS units_30d
FROM orders
WHERE customer_id IN (3, 4, 5)
ORDER BY order_id;

-- case: window_whole_table
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');

WITH units AS (SELECT product_id, count(*) AS n FROM orders GROUP BY product_id)
SELECT product_id AS product_id, n AS n, rank() OVER w AS rnk, dense_rank() OVER w AS dense,
       percent_rank() OVER w AS pct, sum(n) OVER w AS running_with_ties, sum(n) OVER () AS total,
       ntile(4) OVER (ORDER BY n DESC, product_id) AS quartile,
       avg(n) OVER (ORDER BY product_id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) AS moving
FROM units
WINDOW w AS (ORDER BY n DESC)
ORDER BY product_id;

-- case: write_csv_export
CREATE TEMPORARY VIEW customers USING parquet OPTIONS (path '${data}/customers');

INSERT OVERWRITE DIRECTORY '${out}/export' USING csv OPTIONS (header 'true', sep ';')
SELECT /*+ COALESCE(1) */ CustomerID, FullName, City, SignupDate FROM customers WHERE CustomerID <= 10;

CREATE TEMPORARY VIEW exported USING csv OPTIONS (path '${out}/export', header 'true', sep ';');

SELECT CustomerID AS id, FullName AS name, City AS city, SignupDate AS signed_up
FROM exported
ORDER BY CAST(CustomerID AS INT);

-- case: write_ctas_partitioned
SET spark.sql.shuffle.partitions=2;
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');
CREATE TEMPORARY VIEW customers USING parquet OPTIONS (path '${data}/customers');

CREATE TABLE revenue USING parquet PARTITIONED BY (country) LOCATION '${out}/revenue' AS
SELECT /*+ BROADCAST(c) */ c.Country AS country, o.status, sum(o.quantity * o.unit_price) AS gross
FROM orders o JOIN customers c ON o.customer_id = c.CustomerID
GROUP BY c.Country, o.status;

-- Read the files, as the next job would.
SELECT country AS country, count(*) AS statuses, CAST(sum(gross) AS STRING) AS gross
FROM parquet.`${out}/revenue`
GROUP BY country
ORDER BY country NULLS LAST;

-- case: write_insert_into_then_overwrite
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');
DROP TABLE IF EXISTS picked;
CREATE TABLE picked (order_id BIGINT, status STRING, total DECIMAL(12,2)) USING parquet LOCATION '${out}/picked';

INSERT INTO picked SELECT order_id, status, quantity * unit_price FROM orders WHERE status = 'new';
INSERT OVERWRITE TABLE picked SELECT order_id, status, quantity * unit_price FROM orders WHERE status = 'returned';
INSERT INTO picked VALUES (1, 'manual', 9.995), (2, 'manual', NULL);
INSERT INTO picked (status, order_id) VALUES ('manual', 3);

SELECT status AS status, count(*) AS n, CAST(sum(total) AS STRING) AS total
FROM picked
GROUP BY status
ORDER BY status;

-- case: write_overwrite_dynamic
-- Dynamic mode replaces only the partitions that receive rows.
SET spark.sql.sources.partitionOverwriteMode=dynamic;
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');
CREATE TABLE by_status USING parquet PARTITIONED BY (status) LOCATION '${out}/by_status' AS
SELECT order_id, quantity, status FROM orders;

INSERT OVERWRITE TABLE by_status
SELECT order_id, quantity, status FROM orders WHERE status IN ('new', 'shipped') AND quantity > 5;

SELECT status AS status, count(*) AS n, min(quantity) AS min_quantity
FROM by_status
GROUP BY status
ORDER BY status;

-- case: write_overwrite_one_partition
-- A rerun of one day replaces that day and leaves the others alone.
SET run_date = 2024-02-29;
CREATE TEMPORARY VIEW orders USING parquet OPTIONS (path '${data}/orders');
CREATE TABLE daily (order_id BIGINT, quantity INT, dt STRING)
USING parquet PARTITIONED BY (dt) LOCATION '${out}/daily';

INSERT INTO daily PARTITION (dt = '2024-02-28') VALUES (1, 5), (2, 6);
INSERT INTO daily PARTITION (dt = '2024-02-29') VALUES (3, 700);
INSERT OVERWRITE TABLE daily PARTITION (dt = '${run_date}')
SELECT order_id, quantity FROM orders WHERE to_date(order_ts) = '${run_date}';

SELECT dt AS dt, order_id AS order_id, quantity AS quantity FROM daily ORDER BY dt, order_id;

