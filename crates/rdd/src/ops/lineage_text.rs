//! A dataset's lineage, for people.

use std::fmt::Write;

use firesteel_runtime::Result;

use crate::{Data, Rdd};

impl<T: Data> Rdd<T> {
    /// The datasets that this one is made from, latest first: each one's number, partitions, source line and inputs. A
    /// stage ends wherever an input is a shuffle.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let sums = sc.range(0..10, 2).map(|n| (n % 3, n)).reduce_by_key(|a, b| a + b);
    /// let text = sums.to_debug_string()?;
    /// assert_eq!(text.matches("<- shuffle of").count(), 1);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn to_debug_string(&self) -> Result<String> {
        let mut text = String::new();
        for node in self.node.as_ref().map_err(Clone::clone)?.lineage().into_iter().rev() {
            let dataset = node.described();
            let cached = if dataset.cached { ", cached" } else { "" };
            let _ = write!(text, "#{} ({}{cached}) {}", dataset.id, dataset.partitions, dataset.name);
            for (parent, shuffle) in node.parents() {
                let _ = match shuffle {
                    Some(shuffle) => write!(text, " <- shuffle of #{}", shuffle.parent),
                    None => write!(text, " <- #{}", parent.dataset.id),
                };
            }
            text.push('\n');
        }
        Ok(text)
    }
}
