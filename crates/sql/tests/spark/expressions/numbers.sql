FROM VALUES (1, 7, 2), (2, -7, 2), (3, 7, -2), (4, 0, 0), (5, NULL, 1), (6, 2147483647, 2147483647), (7, -2147483648, -1) AS t(n, a, b)
a + b
a - b
a * b
a / b
a % b
a DIV b
mod(a, b)
pmod(a, b)
div(a, b)
-a
negative(a)
positive(a)
abs(a)
try_add(a, b)
try_subtract(a, b)
try_multiply(a, b)
try_divide(a, b)
try_mod(a, b)
a + 1L
a + 1.5
a + 1.5D
a + 1.5F
a + '1'
n * '1.5'
a + NULL
a / 3.0
a & b
a | b
a ^ b
~a
a << b
a >> 1
a >>> 1
shiftleft(CAST(a AS BIGINT), 33)
shiftright(a, b)
shiftrightunsigned(CAST(a AS BIGINT), 1)
bit_count(a)
1 + a * 2 - b % 3
a || b
a + 0 || b
b != 0 AND a % b = 1
b = 0 OR a % b = 1
CASE WHEN b = 0 THEN 0 ELSE a % b END
if(b = 0, NULL, a % b)
coalesce(a, 1 DIV b)
a BETWEEN -7 AND b
a NOT BETWEEN 0 AND 7
a IN (7, 0)
a NOT IN (7, NULL)
a IN (7.0, '0', b)
(a, b) IN ((7, 2), (0, 0))
a <=> NULL
a IS DISTINCT FROM b AND n > 1
a IS NOT DISTINCT FROM 7
equal_null(a, b)
NOT a > b
(a > b) IS NOT TRUE
(a > b) IS UNKNOWN
a == 7
a <> '7'
CASE a WHEN 7 THEN 'seven' WHEN 0 THEN 'zero' END
CASE WHEN a > 0 THEN 1 WHEN a < 0 THEN 2.5 ELSE b END
nullif(a, 7)
nullifzero(a)
zeroifnull(a)
nvl(a, 0.5)
ifnull(a, '3')
nvl2(a, b, -1L)
isnull(a)
isnotnull(a)
greatest(a, b, 3)
least(a, b)
round(a, -1)
bround(CAST(a AS BIGINT) - 2, -1)
floor(a)
ceil(a, -1)
sign(a)
factorial(a)
bin(a)
hex(a)
conv(a, 10, 16)
conv(a, 10, -2)
chr(a + 0L + 60)
format_number(a, 2)
width_bucket(a, -10, 10, 4)
CAST(a AS TINYINT)
try_cast(a AS SMALLINT)
CAST(a AS BOOLEAN)
CAST(a AS DECIMAL(5, 2))
CAST(a AS FLOAT)
CAST(a AS TIMESTAMP)
a::string
hash(a, b)
hash(CAST(a AS BIGINT), a > 0)
xxhash64(a, CAST(b AS BIGINT))
assert_true(a > 0)
CASE WHEN a < 0 THEN raise_error('negative') ELSE a END
FROM VALUES (1, 127Y, 32767S, 9223372036854775807L), (2, -128Y, -32768S, -9223372036854775808L), (3, 5Y, 5S, 5L) AS t(n, y, s, l)
y + y
y + 1
s * y
l + 1
-l
l DIV -1
l % -1
l / 2
l * 1.0
l + 1F
CAST(l AS DOUBLE)
CAST(l AS INT)
shiftleft(y, 4)
round(y, -1)
hash(y, s)
tinyint(s)
smallint(y)
int(l)
bigint(s)
float(l)
double(y)
decimal(s)
boolean(y)
string(l)
FROM VALUES (1, 2.5D, 2D), (2, -2.5D, 0D), (3, 1.005D, -0.0D), (4, 0D, 0.5D), (5, NULL, 1D), (6, 1.0E10, 1.0E-4), (7, double('NaN'), double('NaN')), (8, double('Infinity'), 3D), (9, -1234567.891D, -3D) AS t(n, x, y)
x + y
x * y
x / y
x % y
pmod(x, y)
try_divide(x, y)
-y
abs(y)
x = y
x > y
y = 0
y IN (0D, 1D, 2D, 5D, 7D)
x * 0
x - x
greatest(x, y)
least(x, y)
round(x)
round(x, 2)
round(x, -1)
bround(x)
bround(x, 2)
floor(x)
ceil(x)
ceiling(y)
floor(y, 1)
rint(x)
signum(x)
sqrt(x)
sqrt(x) > 1E300
cbrt(x)
exp(y)
expm1(y)
ln(x)
log(x)
log(y, x)
log10(x)
log2(x)
log1p(x)
pow(x, y)
power(y, x)
sin(x)
cos(x)
tan(y)
asin(y)
acos(y)
atan(x)
atan2(x, y)
sinh(y)
cosh(y)
tanh(x)
degrees(y)
radians(x)
hypot(x, y)
isnan(x)
nanvl(x, n)
CAST(x AS STRING)
CAST(y AS STRING)
CAST(CAST(x AS FLOAT) AS STRING)
CAST(round(CAST(x AS FLOAT), 2) AS STRING)
CAST(x AS INT)
CAST(x AS BIGINT)
CAST(x AS DECIMAL(10, 2))
CAST(CAST(x AS FLOAT) AS DECIMAL(20, 8))
CAST(x AS BOOLEAN)
CAST(y AS TIMESTAMP)
format_number(x, 2)
format_number(x, 0)
format_string('%.2f|%8.1e|%s', x, y, x)
hash(x, y)
hash(CAST(y AS FLOAT))
xxhash64(x, y)
FROM VALUES (1, 12.35, 2.500), (2, -12.35, 0.000), (3, 99999999.99, 99.999), (4, 0.01, -3.000), (5, NULL, 1.000), (6, 2.50, 0.007) AS t(n, d, e)
d + e
d - e
d * e
d / e
d % e
pmod(d, e)
d DIV e
d + 1
d * 100
d / 3
1 / d
d * n
d / n
d + 1D
d * e * d * e * d
d / e / d / 7
CAST(d AS DECIMAL(38, 18)) * CAST(e AS DECIMAL(38, 18))
CAST(d AS DECIMAL(38, 18)) / CAST(e AS DECIMAL(38, 18))
CAST(d AS DECIMAL(38, 30)) + CAST(e AS DECIMAL(38, 2))
CAST(d AS DECIMAL(38, 0)) * 99999999999999999999999999999999
try_divide(d, e)
d > e
d = 2.5
d > 12
d = '12.35'
coalesce(d, e)
coalesce(d, 0)
coalesce(CAST(d AS DECIMAL(38, 2)), CAST(e AS DECIMAL(38, 20)))
-d
abs(d)
round(d)
round(d, 1)
round(d, 5)
round(d, -1)
bround(d, 1)
bround(d)
floor(d)
ceil(d)
floor(d, 1)
ceil(d, -1)
sqrt(e)
CAST(d AS INT)
CAST(d AS TINYINT)
CAST(d AS DOUBLE)
CAST(d AS FLOAT)
CAST(d AS DECIMAL(4, 1))
CAST(e / 100000 AS STRING)
CAST(d AS TIMESTAMP)
format_number(d, 1)
format_string('%s %d %05d', d, n, n)
printf('%+,010.1f|%-4s|%X|%1$E|%%|%b', double(e) * 1000, n, n * -11, d)
printf('%f', e)
hash(d, CAST(e AS DECIMAL(30, 3)))
xxhash64(d, CAST(e AS DECIMAL(30, 3)))
FROM VALUES (1) AS t(n)
2147483648
-2147483648
9223372036854775808
0.10
.5
1.
1e3
1.5BD
1e2BD
- -1
-1 - -2
pi()
e()
NULL + NULL
NULL = NULL
NULL <=> NULL
NULL AND false
'1' + '2'
'3' / 2
1 = '1.0'
1.0 = '1'
true = 'true'
typeof(1 + 1.0)
rand() < 1
random() >= 0
randn() < 100
length(uuid())
