//! `seffer stub`, `drive`, `explore` and `measure`, as a user runs them.

#![cfg(unix)]

mod drive;
mod explore;
mod fixtures;
mod measure;
mod routes;
mod stub;
