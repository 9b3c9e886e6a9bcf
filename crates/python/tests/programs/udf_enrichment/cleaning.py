import functools
import re

from pyspark import SparkFiles


def phone(text):
    digits = re.sub(r"\D", "", text or "")
    return f"+{digits}" if len(digits) >= 8 else None


@functools.cache
def rates():
    with open(SparkFiles.get("rates.csv")) as lines:
        return {currency: float(rate) for currency, rate in (line.split(",") for line in lines)}
