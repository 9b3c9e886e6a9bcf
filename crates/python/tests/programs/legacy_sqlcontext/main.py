"""A payroll report that has run since Spark 1.6."""

from pyspark import SparkConf, SparkContext
from pyspark.sql import Row, SQLContext

conf = SparkConf().setAppName("payroll").setMaster("local[2]").set("spark.executor.memory", "1g")
conf.set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
sc = SparkContext(conf=conf)
sqlContext = SQLContext(sc)
sqlContext.setConf("spark.sql.shuffle.partitions", "3")
print(sc.appName, sc.master, sc.defaultParallelism, sc.getConf().get("spark.serializer"))

Employee = Row("name", "dept", "salary")
staff = [Employee("Ada", "eng", 120), Employee("Bo", "eng", 95), Employee("Cy", "ops", 70), Employee("Di", None, 64)]
employees = sqlContext.createDataFrame(sc.parallelize(staff))
employees.registerTempTable("employees")
sqlContext.registerDataFrameAsTable(
    sqlContext.createDataFrame([("eng", 1.1), ("ops", 1.05)], "dept string, f double"), "raises"
)
sqlContext.cacheTable("employees")
print(sorted(sqlContext.tableNames()))

result = sqlContext.sql(
    """SELECT e.name, coalesce(e.dept, 'none') dept, round(e.salary * nvl(r.f, 1), 1) AS new_salary
       FROM employees e LEFT JOIN raises r ON e.dept = r.dept ORDER BY new_salary DESC"""
)
result.show()
print(result, result.dtypes)
sqlContext.uncacheTable("employees")
sqlContext.dropTempTable("raises")
print(sqlContext.tableNames(), result.count())
sc.stop()
