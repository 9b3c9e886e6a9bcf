//! Internal to Firesteel: the typed RDD front end.
