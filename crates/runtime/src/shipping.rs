//! Sends code to another process that runs the same binary. This is the project's only `unsafe`.
//!
//! A function travels as its distance from an anchor, which address randomisation does not change. A closure that
//! captures nothing has no bytes, so its type is all that there is to send. This is sound because an [`Entry`] is only
//! ever decoded from bytes that an authenticated driver with the same [`build_id`] encoded from the same type. Entries
//! are never stored.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;

use serde::{Deserialize, Serialize};

// A static, because unlike a function it has one address however the crate is split or inlined.
static ANCHOR: u8 = 0;

fn anchor() -> usize {
    (&raw const ANCHOR).addr()
}

/// A closure that captures nothing. It can be copied, and other closures can capture it and still have no bytes.
pub struct Code<F>(PhantomData<fn() -> F>);

impl<F: Send + Sync + 'static> Code<F> {
    /// Public methods check at compile time that the closure captures nothing, so this does not panic.
    pub fn new(closure: F) -> Self {
        assert!(size_of::<F>() == 0, "a closure that is sent to executors must capture nothing");
        std::mem::forget(closure);
        Self(PhantomData)
    }
}

impl<F> Clone for Code<F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for Code<F> {}

impl<F> Deref for Code<F> {
    type Target = F;

    #[inline]
    fn deref(&self) -> &F {
        // SAFETY: `new` was given an `F`, saw that it has no bytes, and never dropped it. Any aligned pointer that is
        // not null is a valid reference to such a value, and `F: Sync` lets every thread share it.
        unsafe { NonNull::dangling().as_ref() }
    }
}

/// A function from `In` to `Out` that can be encoded here and called there.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Entry<In, Out> {
    offset: usize,
    #[serde(skip)]
    signature: PhantomData<fn(In) -> Out>,
}

impl<In, Out> Entry<In, Out> {
    /// An entry that calls `closure`, which must capture nothing but [`Code`].
    pub fn new<F: Fn(In) -> Out + Send + Sync + 'static>(closure: F) -> Self {
        fn call<F: Fn(In) -> Out, In, Out>(input: In) -> Out {
            Code::<F>(PhantomData)(input)
        }
        let _checked = Code::new(closure);
        let function: fn(In) -> Out = call::<F, In, Out>;
        Self { offset: (function as usize).wrapping_sub(anchor()), signature: PhantomData }
    }

    /// Calls the function.
    pub fn call(self, input: In) -> Out {
        let address: *const () = std::ptr::with_exposed_provenance(anchor().wrapping_add(self.offset));
        // SAFETY: `new` took the offset from a function of this signature in this binary; see the module's comment.
        let function = unsafe { std::mem::transmute::<*const (), fn(In) -> Out>(address) };
        function(input)
    }
}

impl<In, Out> Clone for Entry<In, Out> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<In, Out> Copy for Entry<In, Out> {}

/// What tells this binary from any other: the linker's build id.
pub(crate) fn build_id() -> Result<String, String> {
    let id = buildid::build_id().ok_or(
        "this program has no build id, so the driver cannot check that executors run the same binary; \
         link it with `-C link-arg=-Wl,--build-id`",
    )?;
    Ok(id.iter().map(|byte| format!("{byte:02x}")).collect())
}
