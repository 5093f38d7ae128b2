//! YAML as kubectl reads it, in a tree that remembers where and how each value was written.

mod encoding;
mod extent;
mod items;
mod node;
mod parse;
mod scalar;

pub use encoding::TextFile;
pub(crate) use extent::{Extent, map_extents};
pub(crate) use node::{Entry, Kind, Node};
pub(crate) use parse::{Dialect, only_document, parse, read_one};
pub(crate) use scalar::{Scalar, number};
