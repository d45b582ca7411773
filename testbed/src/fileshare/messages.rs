//! The messages of `fileshare.proto`. A test checks that the two agree.

use bytes::Bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub(super) enum FileType {
    Text = 0,
    Compressed = 1,
}

#[derive(PartialEq, prost::Message)]
pub(super) struct Upload {
    #[prost(bytes = "bytes", repeated, tag = 1)]
    pub(super) files: Vec<Bytes>,
    #[prost(enumeration = "FileType", repeated, tag = 2)]
    pub(super) types: Vec<i32>,
}

#[derive(Clone, prost::Message)]
pub(super) struct Blob {
    #[prost(bytes = "bytes", tag = 1)]
    pub(super) data: Bytes,
}

#[derive(Clone, prost::Message)]
pub(super) struct Digest {
    #[prost(bytes = "vec", tag = 1)]
    pub(super) digest: Vec<u8>,
}

#[derive(prost::Message)]
pub(super) struct Lookup {
    #[prost(bool, tag = 1)]
    pub(super) found: bool,
}

#[derive(prost::Message)]
pub(super) struct Ack {}
