//! Internal to Firesteel: blocks, spill, the memory budget and files.
