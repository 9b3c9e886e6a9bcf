//! The limit on an expression's depth, which keeps later walks of it within the stack.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Visitor};

use super::MAX_CHAIN;

/// Stops at an expression that is too deep to be walked by recursion. Tokens do not show every chain: one of
/// `CASE ... END` or of brackets looks like many short ones.
#[derive(Default)]
pub struct Depth(usize);

impl Visitor for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
        self.0 += 1;
        // The longest chain leaves room for what is nested around it and in it.
        if self.0 > 2 * MAX_CHAIN { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }
}
