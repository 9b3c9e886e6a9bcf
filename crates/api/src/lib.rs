//! Internal to Firesteel: the SparkJob types and the pods that they describe.
