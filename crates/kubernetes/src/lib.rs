//! Internal to Firesteel: the scheduler backend that requests executor pods.
