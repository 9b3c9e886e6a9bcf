//! Arguments that are costly to read, such as a regular expression or a date pattern. Each distinct text is read once.

use std::any::Any;
use std::sync::Arc;

use datafusion::arrow::array::{Array, StringArray};
use firesteel_types::time::Zone;
use firesteel_types::{Result, Semantics};
use parking_lot::Mutex;

use crate::kernel::Kernel;

/// How many distinct texts a kernel remembers, where an argument is not a constant.
const MAX_KEPT: usize = 64;

/// What a text argument is turned into before it is used.
pub trait Prepare: Any + Send + Sync + Sized {
    fn prepare(text: &str, semantics: &Semantics) -> Result<Self>;
}

impl Prepare for Zone {
    fn prepare(name: &str, _: &Semantics) -> Result<Self> {
        Self::named(name)
    }
}

pub type Prepared = Arc<dyn Any + Send + Sync>;

/// The texts that a kernel has prepared, the latest first.
#[derive(Default)]
pub struct PreparedCache(Mutex<Vec<(String, Prepared)>>);

impl PreparedCache {
    pub fn get<T: Prepare>(&self, text: &str, semantics: &Semantics) -> Result<Arc<T>> {
        let mut kept = self.0.lock();
        let mut same_text = kept.iter().filter(|(known, _)| known == text);
        if let Some(prepared) = same_text.find_map(|(_, prepared)| Arc::clone(prepared).downcast().ok()) {
            return Ok(prepared);
        }
        let prepared = Arc::new(T::prepare(text, semantics)?);
        kept.truncate(MAX_KEPT - 1);
        kept.insert(0, (text.to_owned(), Arc::clone(&prepared) as Prepared));
        Ok(prepared)
    }
}

/// A text argument of a batch, in its prepared form. A constant is prepared for the first row that needs it.
pub struct PreparedColumn<'a, T> {
    kernel: &'a Kernel,
    texts: &'a StringArray,
    latest: Option<Arc<T>>,
}

impl<'a, T: Prepare> PreparedColumn<'a, T> {
    pub fn new(kernel: &'a Kernel, texts: &'a StringArray) -> Self {
        Self { kernel, texts, latest: None }
    }

    #[inline]
    pub fn get(&mut self, row: usize) -> Result<&T> {
        let is_constant = self.texts.len() == 1;
        if !is_constant {
            self.latest = None;
        }
        let prepared: &Arc<T> = match &mut self.latest {
            Some(prepared) => prepared,
            empty => empty.insert(self.kernel.prepare(self.texts.value(if is_constant { 0 } else { row }))?),
        };
        Ok(prepared)
    }
}
