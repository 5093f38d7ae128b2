//! CEL rules, as far as a search needs them: their syntax tree, and a guess at their value.

mod functions;
mod guess;
mod library;
mod tree;

pub use guess::{Guesser, Objects, Side, Slot, Spot, Stuck};
pub use tree::{Expr, Loop, OLD_SELF, SELF, name};

pub use self::functions::{can_fail, compare, decode_bytes};
