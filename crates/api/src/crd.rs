//! The CustomResourceDefinition: the schema that the types give, with the rules that stand in for a webhook.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::SparkJob;
use crate::job::{NO_EXECUTORS, ONE_PROGRAM};
use crate::names::MAX_NAME_LENGTH;

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";
const MUTABLE: [&str; 3] = ["suspend", "activeDeadlineSeconds", "ttlSecondsAfterFinished"];

/// The whole definition.
pub fn definition() -> Value {
    let mut crd = json!(SparkJob::crd());
    if let Some(schema) = crd.pointer_mut(SCHEMA) {
        tidy(schema);
        // The name becomes a label's value on every pod.
        schema["properties"]["metadata"] =
            json!({"type": "object", "properties": {"name": {"type": "string", "maxLength": MAX_NAME_LENGTH}}});
        let spec = &mut schema["properties"]["spec"];
        spec["x-kubernetes-validations"] = spec_rules(spec).into();
    }
    crd["spec"]["versions"][0]["additionalPrinterColumns"] = columns();
    crd
}

pub(crate) fn spec_schema() -> Value {
    definition().pointer(SCHEMA).map(|schema| schema["properties"]["spec"].clone()).unwrap_or_default()
}

fn spec_rules(spec: &Value) -> Vec<Value> {
    let mut rules = vec![json!({
        "rule": "self.executor.instances > 0 || has(self.dynamicAllocation)",
        "fieldPath": ".executor.instances",
        "message": NO_EXECUTORS,
    })];
    rules.push(json!({
        "rule": "has(self.sql) ? !has(self.python) && !has(self.command) && !has(self.arguments) : has(self.python) != has(self.command)",
        "message": ONE_PROGRAM,
    }));
    for field in fields(spec).filter(|field| !MUTABLE.contains(field)) {
        let parts = &spec["properties"][field];
        if fields(parts).any(|part| part == "template") {
            let fixed = fields(parts).filter(|part| *part != "template");
            rules.extend(fixed.map(|part| immutable(&format!("{field}.{part}"))));
            rules.push(template_rule(field));
        } else {
            rules.push(immutable(field));
        }
    }
    rules
}

fn fields(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys()).map(String::as_str)
}

/// A queue may place a job and resume it in one edit, so it is enough that either side is suspended.
fn template_rule(role: &str) -> Value {
    let [new, old] = ["self", "oldSelf"].map(|spec| format!("{spec}.{role}.template"));
    json!({
        "rule": format!("self.suspend || oldSelf.suspend || (has({new}) ? has({old}) && {new} == {old} : !has({old}))"),
        "fieldPath": format!(".{role}.template"),
        "reason": "FieldValueForbidden",
        "message": "can be changed only while spec.suspend is true",
    })
}

/// Each field has a rule of its own, so that one can be relaxed without touching the others. The rule sits on the
/// spec, because a rule on a field is skipped when that field is added or removed.
fn immutable(field: &str) -> Value {
    // CEL's type checker cannot see a map whose values have no type, though its evaluator can.
    let [new, old] = ["self", "oldSelf"].map(|spec| match field {
        "sparkConf" => format!("dyn({spec}).{field}"),
        _ => format!("{spec}.{field}"),
    });
    json!({
        "rule": format!("has({new}) ? has({old}) && {new} == {old} : !has({old})"),
        "fieldPath": format!(".{field}"),
        "reason": "FieldValueForbidden",
        "message": "cannot be changed; to run the job again with new values, use `kubectl replace --force`",
    })
}

fn columns() -> Value {
    let column = |name, type_, path| json!({"name": name, "type": type_, "jsonPath": path});
    let wide = |name, type_, path| json!({"name": name, "type": type_, "jsonPath": path, "priority": 1});
    json!([
        column("Status", "string", r#".status.conditions[?(@.type=="Complete")].reason"#),
        column("Executors", "integer", ".status.executors.ready"),
        column("Stages", "string", ".status.progress.stages"),
        column("Tasks", "string", ".status.progress.tasks"),
        column("Age", "date", ".metadata.creationTimestamp"),
        wide("Pods", "string", r#".status.conditions[?(@.type=="PodsReady")].reason"#),
        wide("Lost", "integer", ".status.executors.lost"),
        wide("Driver", "string", ".status.driver.podName"),
    ])
}

/// Rewrites what schemars says of Rust types in the terms that Kubernetes uses.
fn tidy(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    // A null is then dropped on the way in, and reads as an absent field.
    keywords.remove("nullable");
    if let Some(Value::Array(choices)) = keywords.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(description)) = keywords.get_mut("description") {
        *description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    }
    match keywords.get("format").and_then(Value::as_str) {
        Some("uint32") => keywords.extend([("format".into(), json!("int32")), ("maximum".into(), json!(i32::MAX))]),
        Some("uint64") => keywords.extend([("format".into(), json!("int64"))]),
        _ => {}
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(tidy),
            ("items" | "additionalProperties", schema) => tidy(schema),
            _ => {}
        }
    }
}
