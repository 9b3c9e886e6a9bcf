-- The TPC-H tables, as folders of Parquet files in ${data}.
CREATE TEMP VIEW region USING parquet OPTIONS (path '${data}/region');
CREATE TEMP VIEW nation USING parquet OPTIONS (path '${data}/nation');
CREATE TEMP VIEW supplier USING parquet OPTIONS (path '${data}/supplier');
CREATE TEMP VIEW customer USING parquet OPTIONS (path '${data}/customer');
CREATE TEMP VIEW part USING parquet OPTIONS (path '${data}/part');
CREATE TEMP VIEW partsupp USING parquet OPTIONS (path '${data}/partsupp');
CREATE TEMP VIEW orders USING parquet OPTIONS (path '${data}/orders');
CREATE TEMP VIEW lineitem USING parquet OPTIONS (path '${data}/lineitem');
