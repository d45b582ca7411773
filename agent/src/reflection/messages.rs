//! The parts of the reflection protocol that a tap uses. Both versions have the same messages.

/// Exactly one field is set.
#[derive(prost::Message)]
pub(super) struct Question {
    #[prost(string, optional, tag = "3")]
    pub(super) file_by_name: Option<String>,
    #[prost(string, optional, tag = "4")]
    pub(super) file_with_symbol: Option<String>,
    #[prost(string, optional, tag = "7")]
    pub(super) list_services: Option<String>,
}

/// An answer that reports an error has neither field.
#[derive(prost::Message)]
pub(super) struct Answer {
    #[prost(message, optional, tag = "4")]
    pub(super) files: Option<Files>,
    #[prost(message, optional, tag = "6")]
    pub(super) services: Option<Services>,
}

#[derive(prost::Message)]
pub(super) struct Files {
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub(super) encoded: Vec<Vec<u8>>,
}

#[derive(prost::Message)]
pub(super) struct Services {
    #[prost(message, repeated, tag = "1")]
    pub(super) all: Vec<Service>,
}

#[derive(prost::Message)]
pub(super) struct Service {
    #[prost(string, tag = "1")]
    pub(super) name: String,
}

/// What a `FileDescriptorProto` says about other files.
#[derive(prost::Message)]
pub(super) struct FileHead {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    #[prost(string, repeated, tag = "3")]
    pub(super) imports: Vec<String>,
}
