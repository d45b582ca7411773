use std::fs;
use std::path::PathBuf;

use super::*;

/// Writes `files` to a folder and loads the `listed` paths. The folder is the last import root.
fn load(files: &[(&str, &str)], listed: &[&str], roots: &[&str]) -> Result<LoadedSchema, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, source) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, source).unwrap();
    }
    let paths = |names: &[&str]| {
        names.iter().map(|name| folder.path().join(name)).collect::<Vec<PathBuf>>()
    };
    Schema::load(&paths(listed), &paths(&[roots, &[""]].concat()))
        .map_err(|error| error.to_string())
}

/// A file of the package `t` whose one method takes and returns `t.M`.
pub(crate) fn source(syntax: &str, body: &str) -> String {
    format!(
        "syntax = '{syntax}'; package t; {body} service S {{ rpc Call(M) returns (stream M); }}"
    )
}

pub(crate) fn schema(syntax: &str, body: &str) -> Schema {
    load(&[("t.proto", &source(syntax, body))], &["t.proto"], &[]).unwrap().schema
}

#[test]
fn only_types_that_methods_reach_are_kept() {
    let schema = schema(
        "proto3",
        "message M { repeated M children = 2; map<string, E> tags = 1; } enum E { A = 0; }
         message Unused {} enum UnusedToo { B = 0; }",
    );
    let names: Vec<&str> =
        schema.messages.keys().chain(schema.enums.keys()).map(|name| &**name).collect();
    assert_eq!(names, ["stream t.M", "t.M", "t.M.TagsEntry", "t.E"]);
    assert_eq!(&*schema.methods["t.S/Call"].reply, "stream t.M");
    let fields = schema.messages["t.M"].fields.iter().map(|field| (&*field.name, field.label));
    assert_eq!(fields.collect::<Vec<_>>(), [("children", Label::Repeated), ("tags", Label::Map)]);
}

#[test]
fn a_file_may_be_listed_under_one_name_and_imported_under_another() {
    let service = source("proto3", "import 'm.proto';");
    let files =
        [("api/s.proto", &*service), ("api/m.proto", "syntax = 'proto3'; package t; message M {}")];
    for listed in [["api/s.proto", "api/m.proto"], ["api/m.proto", "api/s.proto"]] {
        for roots in [&[][..], &["api"]] {
            assert!(load(&files, &listed, roots).unwrap().schema.messages.contains_key("t.M"));
        }
    }
}

#[test]
fn files_of_one_name_do_not_hide_each_other() {
    let first = source("proto3", "message M {}");
    let second = first.replace("package t", "package u");
    let files = [("a/s.proto", &*first), ("b/s.proto", &*second)];
    let loaded = load(&files, &["a/s.proto", "b/s.proto"], &["a", "b"]).unwrap();
    assert_eq!(loaded.schema.methods.len(), 2);
}

#[test]
fn folders_and_globs_stand_for_their_files_and_are_import_roots() {
    let service = source("proto3", "import 'types/m.proto';");
    let files = [
        ("api [v1]/shop/s.proto", &*service),
        ("api [v1]/types/m.proto", "syntax = 'proto3'; package t; message M {}"),
        ("api [v1]/.backup/s.proto", "broken"),
        ("api [v1]/README.md", "Text"),
    ];
    for listed in ["api [v1]", "api [v1]/**/*.proto", "api [v1]/sh*/?.proto"] {
        assert_eq!(load(&files, &[listed], &[]).unwrap().schema.methods.len(), 1, "{listed}");
    }
    for (listed, expected) in [
        ("*.proto", "*.proto: no file matches"),
        ("a**.proto", "a**.proto: recursive wildcards"),
        ("api [v1]/README.md", "README.md: it is neither named *.proto nor a descriptor set"),
    ] {
        let error = load(&files, &[listed], &[]).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn editions_are_read_from_descriptor_sets_and_left_out_as_source() {
    let set = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/editions.binpb");
    let plain = source("proto3", "message M {}").replace("package t", "package u");
    let files = [
        ("api/a.proto", "syntax = 'proto3'; import 'b.proto';"),
        ("api/b.proto", include_str!("../../samples/editions.proto")),
        ("api/c.proto", &*plain),
    ];
    let LoadedSchema { schema, warnings, .. } = load(&files, &["api"], &[]).unwrap();
    assert_eq!(schema.methods.keys().map(|name| &**name).collect::<Vec<_>>(), ["u.S/Call"]);
    assert_eq!(warnings.len(), 2);
    assert!(warnings[1].contains("b.proto or one of its imports is in editions syntax"));
    assert_eq!(load(&files, &[set, "api/c.proto"], &[]).unwrap().schema.methods.len(), 2);
}

#[test]
fn kept_values_are_those_that_can_reach_a_trace() {
    let mut schema = schema(
        "proto3",
        "message M { int32 pin = 1; string user = 2; bytes data = 3; map<int32, string> m = 4;
                     N hidden = 5; M next = 6; repeated bool flags = 7; } message N { float x = 1; }",
    );
    assert_eq!(schema.kept_values(), ["t.M.flags", "t.M.MEntry.key", "t.N.x"]);
    schema.keep_text("t.M.user").unwrap();
    schema.ignore("t.M.hidden").unwrap();
    assert_eq!(schema.kept_values(), ["t.M.user", "t.M.flags", "t.M.MEntry.key"]);
}

#[test]
fn a_byte_order_mark_is_no_error() {
    let source = format!("\u{feff}{}", source("proto3", "message M {}"));
    assert_eq!(load(&[("t.proto", &source)], &["t.proto"], &[]).unwrap().schema.methods.len(), 1);
}

#[test]
fn sources_may_be_in_legacy_encodings() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.proto");
    fs::write(&path, [b"// Gr\xf6\xdfe\r\n", source("proto3", "message M {}").as_bytes()].concat())
        .unwrap();
    assert_eq!(Schema::load(&[path], &[]).unwrap().schema.methods.len(), 1);
}

#[test]
fn errors_name_the_file_the_line_and_the_cause() {
    let deep = "message M {".repeat(5000);
    for (source, expected) in [
        ("syntax = 'proto3';\nmessage M { int32 a = ; }", "/t.proto:2:23: expected"),
        (
            "syntax = 'proto3';\n\nmessage M { Nope a = 1; }",
            "/t.proto:3:13: name 'Nope' is not defined",
        ),
        (
            "syntax = 'proto3';\nimport 'x/y.proto';",
            "/t.proto:2:1: import 'x/y.proto' not found; add",
        ),
        (&deep, "nests more than 100 levels"),
    ] {
        let error = load(&[("t.proto", source)], &["t.proto"], &[]).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    assert!(load(&[], &["gone.proto"], &[]).unwrap_err().contains("gone.proto: No such file"));
}

#[test]
fn secret_numbers_are_dropped_in_any_container() {
    let mut schema = schema(
        "proto3",
        "import 'google/protobuf/wrappers.proto'; import 'google/protobuf/timestamp.proto';
         message M {
           double latitude = 1; float pin = 2; google.protobuf.DoubleValue income = 3;
           repeated fixed64 tokens = 4; map<string, sint32> salaries = 5; Money salary = 6;
           google.protobuf.Timestamp date_of_birth = 7; Reference session = 8;
           Money price = 9; Place location = 10; repeated Phone phones = 11; Reference order = 12;
           int32 max_tokens = 13; bool has_pin = 14; map<string, string> secrets = 15;
         }
         message Money { int64 units = 1; }
         message Reference { int64 id = 1; }
         message Place { double lat = 1; double lng = 2; int32 floor = 3; }
         message Phone { int64 digits = 1; int32 type = 2; }",
    );
    let dropped = |schema: &Schema| schema.dropped_fields().collect::<Vec<_>>().join(" ");
    assert_eq!(
        dropped(&schema).replace("t.", ""),
        "M.latitude M.pin M.income M.tokens M.salaries M.salary M.date_of_birth M.session \
         Phone.digits Place.lat Place.lng"
    );
    for path in Vec::from_iter(schema.dropped_fields()) {
        schema.keep_text(&path).unwrap();
    }
    assert_eq!(dropped(&schema), "");
}

#[test]
fn fields_are_dropped_and_kept_on_request() {
    let mut schema = schema(
        "proto3",
        "import 'google/protobuf/wrappers.proto';
         message M { int32 pin = 1; string password = 2; int32 age = 3 [debug_redact = true];
                     google.protobuf.Int32Value cvv = 4; string user = 5; int32 count = 6; }",
    );
    assert_eq!(schema.dropped_fields().collect::<Vec<_>>(), ["t.M.pin", "t.M.age", "t.M.cvv"]);
    schema.keep_text("t.M.pin").unwrap();
    schema.keep_text("t.M.user").unwrap();
    schema.ignore("t.M.password").unwrap();
    assert_eq!(schema.dropped_fields().collect::<Vec<_>>(), ["t.M.password", "t.M.age", "t.M.cvv"]);
    assert_eq!(schema.messages["t.M"].field("user").unwrap().shape, Shape::KeptText);
    assert!(
        schema.ignore("t.M.usr").unwrap_err().to_string().ends_with("did you mean `t.M.user`?")
    );
    assert!(schema.keep_text("t.M.count").unwrap_err().to_string().contains("not a string"));
}

#[test]
fn merging_adds_what_a_newer_schema_has() {
    let mut old = schema("proto3", "message M { E e = 1; } enum E { A = 0; }");
    let new =
        schema("proto3", "message M { E e = 1; N n = 2; } message N {} enum E { A = 0; B = 1; }");
    old.merge(&new);
    assert_eq!(old, new);
}

#[test]
fn a_package_that_is_not_imported_hides_no_name() {
    let user = source("proto3", "import 'b.proto'; message M { common.Id id = 1; }");
    let files = [
        ("a.proto", "syntax = 'proto3'; package t.common.audit; message Note {}"),
        ("b.proto", "syntax = 'proto3'; package common; message Id { int32 n = 1; }"),
        ("c.proto", &user),
    ];
    let loaded = load(&files, &["a.proto", "b.proto", "c.proto"], &[]).unwrap();
    assert_eq!(loaded.schema.messages["t.M"].fields[0].shape, Shape::Message("common.Id".into()));
    assert_eq!(loaded.warnings, [""; 0]);
}

#[test]
fn names_may_differ_only_in_their_underscores() {
    let labels = |second: &str| {
        let body = format!(
            "message M {{ int32 user_id = 1; optional int32 {second} = 2; repeated int32 n = 3; }}"
        );
        Vec::from_iter(schema("proto3", &body).messages["t.M"].fields.iter().map(|it| it.label))
    };
    assert_eq!(labels("userid"), labels("other"));
}
