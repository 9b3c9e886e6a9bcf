-- The TPC-H tables, as the generator's text files in ${data}.
CREATE TEMP VIEW region (r_regionkey BIGINT, r_name STRING, r_comment STRING)
  USING csv OPTIONS (path '${data}/region.tbl', sep '|', mode 'FAILFAST');
CREATE TEMP VIEW nation (n_nationkey BIGINT, n_name STRING, n_regionkey BIGINT, n_comment STRING)
  USING csv OPTIONS (path '${data}/nation.tbl', sep '|', mode 'FAILFAST');
CREATE TEMP VIEW supplier (s_suppkey BIGINT, s_name STRING, s_address STRING, s_nationkey BIGINT, s_phone STRING,
  s_acctbal DECIMAL(15, 2), s_comment STRING)
  USING csv OPTIONS (path '${data}/supplier.tbl', sep '|', mode 'FAILFAST');
CREATE TEMP VIEW customer (c_custkey BIGINT, c_name STRING, c_address STRING, c_nationkey BIGINT, c_phone STRING,
  c_acctbal DECIMAL(15, 2), c_mktsegment STRING, c_comment STRING)
  USING csv OPTIONS (path '${data}/customer.tbl', sep '|', mode 'FAILFAST');
CREATE TEMP VIEW part (p_partkey BIGINT, p_name STRING, p_mfgr STRING, p_brand STRING, p_type STRING, p_size INT,
  p_container STRING, p_retailprice DECIMAL(15, 2), p_comment STRING)
  USING csv OPTIONS (path '${data}/part.tbl', sep '|', mode 'FAILFAST');
CREATE TEMP VIEW partsupp (ps_partkey BIGINT, ps_suppkey BIGINT, ps_availqty INT, ps_supplycost DECIMAL(15, 2),
  ps_comment STRING)
  USING csv OPTIONS (path '${data}/partsupp.tbl', sep '|', mode 'FAILFAST');
CREATE TEMP VIEW orders (o_orderkey BIGINT, o_custkey BIGINT, o_orderstatus STRING, o_totalprice DECIMAL(15, 2),
  o_orderdate DATE, o_orderpriority STRING, o_clerk STRING, o_shippriority INT, o_comment STRING)
  USING csv OPTIONS (path '${data}/orders.tbl', sep '|', mode 'FAILFAST');
CREATE TEMP VIEW lineitem (l_orderkey BIGINT, l_partkey BIGINT, l_suppkey BIGINT, l_linenumber INT,
  l_quantity DECIMAL(15, 2), l_extendedprice DECIMAL(15, 2), l_discount DECIMAL(15, 2), l_tax DECIMAL(15, 2),
  l_returnflag STRING, l_linestatus STRING, l_shipdate DATE, l_commitdate DATE, l_receiptdate DATE,
  l_shipinstruct STRING, l_shipmode STRING, l_comment STRING)
  USING csv OPTIONS (path '${data}/lineitem.tbl', sep '|', mode 'FAILFAST');
