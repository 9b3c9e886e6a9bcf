//! Which of a file's leaf columns hold the parts of a value that are used.

use datafusion::arrow::datatypes::DataType;
use firesteel_types::SparkType;

use super::schema::find;
use crate::files::ColumnUsage;

fn leaf_count(stored: &DataType) -> usize {
    match stored {
        DataType::List(item) | DataType::Map(item, _) => leaf_count(item.data_type()),
        DataType::Struct(fields) => fields.iter().map(|field| leaf_count(field.data_type())).sum(),
        _ => 1,
    }
}

/// The leaves to read of a value whose first leaf is `first`, in order.
pub fn used_leaves(stored: &DataType, first: usize, wanted: &DataType, usage: &ColumnUsage) -> Vec<usize> {
    let all = first..first + leaf_count(stored);
    match (stored, wanted, usage) {
        (.., ColumnUsage::Unused) => Vec::new(),
        _ if SparkType::is_variant_storage(wanted) => all.collect(),
        (DataType::List(stored), DataType::List(wanted), ColumnUsage::Fields(_)) => {
            used_leaves(stored.data_type(), first, wanted.data_type(), usage)
        }
        (DataType::Struct(stored), DataType::Struct(wanted), ColumnUsage::Fields(used)) => {
            let mut leaves = Vec::new();
            for (&at, usage) in used {
                // Two fields of the same name are an error, which the conversion reports once it sees both.
                let Some(Ok(found)) = wanted.get(at).map(|field| find(stored, field)) else { return all.collect() };
                if let Some(found) = found {
                    let before: usize = stored[..found].iter().map(|field| leaf_count(field.data_type())).sum();
                    leaves.extend(used_leaves(
                        stored[found].data_type(),
                        first + before,
                        wanted[at].data_type(),
                        usage,
                    ));
                }
            }
            // Any field tells where the struct is NULL, and how many an array has.
            if leaves.is_empty() {
                leaves.extend(all.take(stored.first().map_or(0, |field| leaf_count(field.data_type()))));
            }
            leaves.sort_unstable();
            leaves
        }
        _ => all.collect(),
    }
}
