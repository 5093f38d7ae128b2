//! Real control planes and programs, and what becomes of them when something goes wrong.
#![cfg(target_os = "linux")]

mod docker;
mod every_backend;
mod foreground;
mod local;
mod proxy;
mod subject;
mod support;
