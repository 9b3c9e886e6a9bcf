//! Generates the Spark Connect service, with no need for `protoc`.
//!
//! Each DataFrame call nests a plan deeper, without bound, and a decoder that follows it would need as much stack. So
//! every field that holds a relation or an expression is declared as `bytes`, which is the same on the wire. The server
//! decodes one level at a time, and counts the levels.

use protox::prost_reflect::prost_types::DescriptorProto;
use protox::prost_reflect::prost_types::field_descriptor_proto::Type;

const DECODED_LATER: [&str; 2] = [".spark.connect.Relation", ".spark.connect.Expression"];
/// The files for what the server refuses. Fields of their types become `bytes` too.
const LEFT_OUT: [&str; 3] =
    ["spark/connect/ml.proto", "spark/connect/ml_common.proto", "spark/connect/pipelines.proto"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut files = protox::compile(["spark/connect/base.proto"], ["proto"])?;
    let left_out = files.file.extract_if(.., |file| LEFT_OUT.contains(&file.name()));
    let left_out: Vec<_> = left_out
        .flat_map(|file| file.message_type)
        .map(|message| format!(".spark.connect.{}", message.name()))
        .collect();
    let stays_encoded = |name: &str| DECODED_LATER.contains(&name) || left_out.iter().any(|other| other == name);
    for file in &mut files.file {
        // Spark's comments are not Markdown, and rustdoc would run their indented lines.
        file.source_code_info = None;
        file.message_type.iter_mut().for_each(|message| leave_encoded(message, &stays_encoded));
    }
    tonic_prost_build::configure().bytes(".").btree_map(".").build_client(false).compile_fds(files)?;
    Ok(())
}

fn leave_encoded(message: &mut DescriptorProto, stays_encoded: &impl Fn(&str) -> bool) {
    for field in message.field.iter_mut().filter(|field| stays_encoded(field.type_name())) {
        field.set_type(Type::Bytes);
        field.type_name = None;
    }
    message.nested_type.iter_mut().for_each(|nested| leave_encoded(nested, stays_encoded));
}
