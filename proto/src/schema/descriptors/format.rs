//! The parts of `descriptor.proto` that bear on decoding.
//!
//! prost's own descriptor types lack `debug_redact` and the features of editions, so the messages
//! that lead to those options are declared here.

use prost::Message;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    EnumValueDescriptorProto, OneofDescriptorProto, ServiceDescriptorProto,
};

#[derive(Message)]
pub(in crate::schema) struct FileSet {
    /// The files stay encoded, so that a damaged one does not affect the others.
    #[prost(bytes, repeated, tag = 1)]
    pub(in crate::schema) files: Vec<Vec<u8>>,
}

#[derive(Message)]
pub(super) struct File {
    #[prost(string, tag = 1)]
    pub(super) name: String,
    #[prost(string, tag = 2)]
    pub(super) package: String,
    #[prost(message, repeated, tag = 4)]
    pub(super) messages: Vec<MessageType>,
    #[prost(message, repeated, tag = 5)]
    pub(super) enums: Vec<EnumType>,
    #[prost(message, repeated, tag = 6)]
    pub(super) services: Vec<ServiceDescriptorProto>,
    #[prost(message, required, tag = 8)]
    pub(super) options: FileOptions,
    #[prost(string, tag = 12)]
    pub(super) syntax: String,
    #[prost(int32, tag = 14)]
    pub(super) edition: i32,
}

#[derive(Message)]
pub(super) struct FileOptions {
    #[prost(message, required, tag = 50)]
    pub(super) features: Features,
}

#[derive(Message)]
pub(super) struct MessageType {
    #[prost(string, tag = 1)]
    pub(super) name: String,
    #[prost(message, repeated, tag = 2)]
    pub(super) fields: Vec<Field>,
    #[prost(message, repeated, tag = 3)]
    pub(super) messages: Vec<MessageType>,
    #[prost(message, repeated, tag = 4)]
    pub(super) enums: Vec<EnumType>,
    #[prost(message, required, tag = 7)]
    pub(super) options: MessageOptions,
    #[prost(message, repeated, tag = 8)]
    pub(super) oneofs: Vec<OneofDescriptorProto>,
}

#[derive(Message)]
pub(super) struct MessageOptions {
    #[prost(bool, tag = 7)]
    pub(super) map_entry: bool,
    #[prost(message, required, tag = 12)]
    pub(super) features: Features,
}

#[derive(Message)]
pub(super) struct Field {
    #[prost(string, tag = 1)]
    pub(super) name: String,
    #[prost(uint32, tag = 3)]
    pub(super) number: u32,
    #[prost(int32, tag = 4)]
    label: i32,
    /// A [`Type`], or 0 if only `type_name` is given.
    #[prost(int32, tag = 5)]
    pub(super) kind: i32,
    #[prost(string, tag = 6)]
    pub(super) type_name: String,
    #[prost(string, optional, tag = 7)]
    pub(super) default_value: Option<String>,
    #[prost(message, required, tag = 8)]
    pub(super) options: FieldOptions,
    #[prost(uint32, optional, tag = 9)]
    pub(super) oneof_index: Option<u32>,
    #[prost(string, tag = 10)]
    pub(super) json_name: String,
    #[prost(bool, tag = 17)]
    pub(super) proto3_optional: bool,
}

impl Field {
    pub(super) fn is_required(&self) -> bool {
        const LEGACY_REQUIRED: i32 = 3;
        self.label == Label::Required as i32
            || self.options.features.field_presence == LEGACY_REQUIRED
    }

    pub(super) fn is_repeated(&self) -> bool {
        self.label == Label::Repeated as i32
    }

    pub(super) fn has_type(&self, kind: Type) -> bool {
        self.kind == kind as i32
    }
}

#[derive(Message)]
pub(super) struct FieldOptions {
    #[prost(bool, optional, tag = 2)]
    pub(super) packed: Option<bool>,
    #[prost(bool, tag = 16)]
    pub(super) debug_redact: bool,
    #[prost(message, required, tag = 21)]
    pub(super) features: Features,
}

#[derive(Message)]
pub(super) struct EnumType {
    #[prost(string, tag = 1)]
    pub(super) name: String,
    #[prost(message, repeated, tag = 2)]
    pub(super) values: Vec<EnumValueDescriptorProto>,
    #[prost(message, required, tag = 3)]
    pub(super) options: EnumOptions,
}

impl EnumType {
    pub(super) fn cases(&self) -> impl Iterator<Item = (&str, i32)> {
        self.values.iter().map(|value| (value.name(), value.number()))
    }
}

#[derive(Message)]
pub(super) struct EnumOptions {
    #[prost(message, required, tag = 7)]
    pub(super) features: Features,
}

/// The features that one element sets. A feature is 0 if it is inherited from the enclosing scope.
#[derive(Message)]
pub(super) struct Features {
    #[prost(int32, tag = 1)]
    field_presence: i32,
    #[prost(int32, tag = 2)]
    enum_type: i32,
    #[prost(int32, tag = 3)]
    repeated_field_encoding: i32,
    #[prost(int32, tag = 5)]
    message_encoding: i32,
}

/// The features in effect for an element, given its file's syntax and all enclosing scopes.
#[derive(Clone, Copy, Default)]
pub(super) struct ResolvedFeatures {
    pub(super) implicit_presence: bool,
    pub(super) closed_enums: bool,
    pub(super) expanded_lists: bool,
    pub(super) groups: bool,
}

impl ResolvedFeatures {
    /// The features at the top level of `file`, or none if its syntax or edition is unknown.
    pub(super) fn of(file: &File) -> Option<Self> {
        const EDITION_2023: i32 = 1000;
        const EDITION_2024: i32 = 1001;
        let editions = Self::default();
        match (&*file.syntax, file.edition) {
            ("" | "proto2", _) => {
                Some(Self { closed_enums: true, expanded_lists: true, ..editions })
            }
            ("proto3", _) => Some(Self { implicit_presence: true, ..editions }),
            ("editions", EDITION_2023 | EDITION_2024) => {
                Some(editions.with(&file.options.features))
            }
            _ => None,
        }
    }

    /// These features, overridden by those that an inner element sets.
    pub(super) fn with(self, features: &Features) -> Self {
        // `IMPLICIT`, `CLOSED`, `EXPANDED` and `DELIMITED` all have the number 2.
        let choose = |feature, inherited| if feature == 0 { inherited } else { feature == 2 };
        Self {
            implicit_presence: choose(features.field_presence, self.implicit_presence),
            closed_enums: choose(features.enum_type, self.closed_enums),
            expanded_lists: choose(features.repeated_field_encoding, self.expanded_lists),
            groups: choose(features.message_encoding, self.groups),
        }
    }
}
