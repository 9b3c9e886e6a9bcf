//! Adds a preferred node and zone, or a required zone, to a pod, beside whatever affinity its template has.

use serde_json::{Value, json};

use super::RawPod;

/// Where a pod would rather run. It still runs elsewhere if there is no room.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preference {
    /// A node's name.
    pub node: Option<String>,
    /// A zone.
    pub zone: Option<String>,
}

impl RawPod {
    /// Adds the preference. A name that no node or zone could have is left out, since it would make the pod invalid.
    pub fn prefer(&mut self, preference: &Preference, zone_label: Option<&str>) {
        let term = |matcher: &str, key: &str, value: &str| json!({"weight": 100, "preference": {matcher: [{"key": key, "operator": "In", "values": [value]}]}});
        let node = preference.node.as_deref().filter(|name| is_node_name(name));
        let zone = zone_label.zip(preference.zone.as_deref().filter(|name| is_label_value(name)));
        let terms: Vec<_> = (node.map(|node| term("matchFields", "metadata.name", node)).into_iter())
            .chain(zone.map(|(label, zone)| term("matchExpressions", label, zone)))
            .collect();
        if terms.is_empty() {
            return;
        }
        if let Some(list) = self.node_affinity(&[], "preferredDuringSchedulingIgnoredDuringExecution") {
            list.extend(terms);
        }
    }

    /// Confines the pod to the nodes whose `label` is `zone`, among those that its template allows.
    pub fn require_zone(&mut self, label: &str, zone: &str) {
        let Some(terms) = self.node_affinity(&["requiredDuringSchedulingIgnoredDuringExecution"], "nodeSelectorTerms")
        else {
            return;
        };
        if terms.is_empty() {
            terms.push(json!({}));
        }
        // Terms are alternatives, so each of them needs the zone.
        for term in terms.iter_mut().filter_map(Value::as_object_mut) {
            if let Value::Array(all) = term.entry("matchExpressions").or_insert(json!([])) {
                all.push(json!({"key": label, "operator": "In", "values": [zone]}));
            }
        }
    }

    /// A list under `nodeAffinity`, made if need be. `None` for a malformed template, which the API server refuses.
    fn node_affinity(&mut self, levels: &[&str], list: &str) -> Option<&mut Vec<Value>> {
        let mut fields = &mut self.spec.rest;
        for level in ["affinity", "nodeAffinity"].iter().chain(levels) {
            fields = fields.entry(*level).or_insert(json!({})).as_object_mut()?;
        }
        fields.entry(list).or_insert(json!([])).as_array_mut()
    }
}

fn is_word(text: &str, inner: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.chars().all(|c| is_plain(c) || inner.contains(c))
}

fn is_node_name(name: &str) -> bool {
    name.len() <= 253 && name == name.to_ascii_lowercase() && name.split('.').all(|label| is_word(label, "-"))
}

fn is_label_value(value: &str) -> bool {
    value.len() <= 63 && is_word(value, "-_.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PodTemplate;
    use crate::names::Role;

    fn affinity(template: Value, node: &str, zone: &str) -> Value {
        let template = PodTemplate { spec: Some(template), ..PodTemplate::default() };
        let mut pod = RawPod::from_template(Role::Executor, Some(&template)).unwrap();
        pod.prefer(&Preference { node: Some(node.into()), zone: Some(zone.into()) }, Some("rack"));
        json!(pod)["spec"]["affinity"].take()
    }

    #[test]
    fn the_preference_joins_the_templates_own_affinity() {
        let own = json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": ["own"]}}});
        assert_eq!(
            affinity(own, "node-1.lan", "Zone_a")["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"],
            json!([
                "own",
                {"weight": 100, "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-1.lan"]}]}},
                {"weight": 100, "preference": {"matchExpressions": [{"key": "rack", "operator": "In", "values": ["Zone_a"]}]}},
            ])
        );
    }

    #[test]
    fn a_name_that_kubernetes_would_refuse_is_left_out() {
        for (node, zone) in [("Node-1", "zone a"), ("", ""), ("a..b", "-a"), ("a_b", &"z".repeat(64))] {
            assert_eq!(affinity(json!({}), node, zone), Value::Null, "{node} {zone}");
        }
    }

    #[test]
    fn a_required_zone_narrows_every_alternative_in_the_template() {
        let required = |terms| json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
        let confined = |spec| {
            let template = PodTemplate { spec: Some(spec), ..PodTemplate::default() };
            let mut pod = RawPod::from_template(Role::Executor, Some(&template)).unwrap();
            pod.require_zone("rack", "a");
            json!(pod)["spec"]["affinity"].take()
        };
        let zone = json!({"key": "rack", "operator": "In", "values": ["a"]});

        assert_eq!(confined(json!({})), required(json!([{"matchExpressions": [zone]}])));
        assert_eq!(
            confined(json!({"affinity": required(json!([{"matchExpressions": ["x"]}, {"matchFields": ["y"]}]))})),
            required(json!([{"matchExpressions": ["x", zone]}, {"matchFields": ["y"], "matchExpressions": [zone]}]))
        );
    }
}
