//! The Spark Connect server. No other crate knows Spark's protobuf.
//!
//! This crate is internal to Firesteel, and any release may change it. Depend on `firesteel` instead.

pub mod proto {
    #![allow(missing_docs, dead_code, clippy::all)]
    tonic::include_proto!("spark.connect");
}
