"""Makes the stock pyspark package run classic programs on Firesteel. It is embedded in the firesteel binary."""
