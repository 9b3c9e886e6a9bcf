//! The parts of a plan that have an identity, because many plans can share them.

use std::any::Any;
use std::collections::BTreeSet;
use std::fmt::{self, Debug};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock, Weak};

use firesteel_types::{Field, Semantics};
use recursive::recursive;

use crate::{Registered, Relation, RelationKind};

/// A checksum of what something says. It is the same in every run of one build.
pub fn digest(content: &impl Debug) -> u64 {
    let mut hasher = DefaultHasher::new();
    format!("{content:?}").hash(&mut hasher);
    hasher.finish()
}

/// A relation that can be pointed to, as a DataFrame can: to ask for one of its columns, or to cache it. Copies of one
/// mark are equal, and no others are.
#[derive(Clone)]
pub struct Mark(Arc<Marked>);

struct Marked {
    relation: Relation,
    semantics: Semantics,
    functions: Registered,
    digest: u64,
    columns: OnceLock<Arc<[Field]>>,
}

/// A [`Mark`] that does not keep its relation alive.
pub struct WeakMark(Weak<Marked>);

impl Mark {
    /// Marks a relation, whose expressions keep the `semantics` and `functions` of this moment. `digest` stands for what it says, so
    /// that a retry can tell a write of it from another.
    pub fn new(relation: Relation, semantics: Semantics, functions: Registered, digest: u64) -> Self {
        Self(Arc::new(Marked { digest, relation, semantics, functions, columns: OnceLock::new() }))
    }

    /// The relation.
    pub fn relation(&self) -> &Relation {
        &self.0.relation
    }

    /// The settings under which the relation was made.
    pub fn semantics(&self) -> Semantics {
        self.0.semantics
    }

    /// The functions that were registered when it was marked.
    pub fn functions(&self) -> &Registered {
        &self.0.functions
    }

    /// The relation's columns, once a session has analysed it.
    pub fn columns(&self) -> &OnceLock<Arc<[Field]>> {
        &self.0.columns
    }

    /// A weak reference.
    pub fn downgrade(&self) -> WeakMark {
        WeakMark(Arc::downgrade(&self.0))
    }
}

impl WeakMark {
    /// The mark, if any plan still has it.
    pub fn upgrade(&self) -> Option<Mark> {
        self.0.upgrade().map(Mark)
    }
}

impl From<Mark> for Relation {
    fn from(mark: Mark) -> Self {
        RelationKind::Marked(mark).into()
    }
}

impl PartialEq for Mark {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Mark {}

impl Hash for Mark {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl Debug for Mark {
    // A mark that is used twice at each of many levels could not be written out.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mark({:x})", self.0.digest)
    }
}

impl Drop for Marked {
    // The last copy of a long chain may go on any thread.
    fn drop(&mut self) {
        #[recursive]
        fn drop_with_room(kind: RelationKind) {
            drop(kind);
        }
        drop_with_room(std::mem::replace(&mut self.relation.kind, RelationKind::OneRow));
    }
}

/// Rows that a session holds for as long as a plan refers to them, such as a listing of files or a checkpoint. Only the
/// session knows what is inside.
#[derive(Clone)]
pub struct Handle {
    value: Arc<dyn Any + Send + Sync>,
    digest: u64,
    sources: Arc<BTreeSet<String>>,
}

impl Handle {
    /// Holds a value. `digest` stands for its content, and `sources` are the tables and formats that it comes from.
    pub fn new(value: impl Any + Send + Sync, digest: u64, sources: BTreeSet<String>) -> Self {
        Self { value: Arc::new(value), digest, sources: Arc::new(sources) }
    }

    /// The value, if it has this type.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.value.downcast_ref()
    }

    /// The names of the tables and formats that the rows come from.
    pub fn sources(&self) -> &BTreeSet<String> {
        &self.sources
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.value, &other.value)
    }
}

impl Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Handle({:x})", self.digest)
    }
}
