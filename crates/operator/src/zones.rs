//! Keeps the zone of every node, from the nodes' labels.

use firesteel_api::protocol::Zones;
use kube::ResourceExt;
use kube::runtime::watcher::Event;

#[derive(Debug)]
pub struct NodeZones {
    label: String,
    /// `None` until the nodes have been listed once.
    current: Option<Zones>,
    /// What the listing under way has shown so far.
    listing: Zones,
}

impl NodeZones {
    pub fn new(label: String) -> Self {
        Self { label, current: None, listing: Zones::default() }
    }

    /// The zones, if the event changed them. Most changes to a node do not.
    pub fn observe<K: ResourceExt>(&mut self, event: Event<K>) -> Option<&Zones> {
        let zone_of = |node: &K| node.labels().get(&self.label).filter(|zone| !zone.is_empty()).cloned();
        let changed = match event {
            Event::Init => {
                self.listing = Zones { label: Some(self.label.clone()), ..Zones::default() };
                false
            }
            Event::InitApply(node) => {
                self.listing.nodes.extend(zone_of(&node).map(|zone| (node.name_any(), zone)));
                false
            }
            Event::InitDone => self.current.replace(std::mem::take(&mut self.listing)) != self.current,
            Event::Apply(node) => {
                let nodes = &mut self.current.as_mut()?.nodes;
                match zone_of(&node) {
                    Some(zone) => nodes.insert(node.name_any(), zone.clone()) != Some(zone),
                    None => nodes.remove(&node.name_any()).is_some(),
                }
            }
            Event::Delete(node) => self.current.as_mut()?.nodes.remove(&node.name_any()).is_some(),
        };
        self.current.as_ref().filter(|_| changed)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Node;
    use serde_json::json;

    use super::*;

    fn node(name: &str, label: &str, zone: &str) -> Node {
        serde_json::from_value(json!({"metadata": {"name": name, "labels": {label: zone}}})).unwrap()
    }

    fn after(zones: &mut NodeZones, event: Event<Node>) -> Option<String> {
        zones.observe(event).map(|zones| zones.nodes.iter().map(|(node, zone)| format!("{node}={zone} ")).collect())
    }

    #[test]
    fn only_a_change_of_zone_is_a_change() {
        let zones = &mut NodeZones::new("rack".into());

        assert_eq!(after(zones, Event::InitApply(node("1", "rack", "a"))), None);
        assert_eq!(after(zones, Event::InitApply(node("2", "other", "a"))), None);
        assert_eq!(after(zones, Event::InitDone).unwrap(), "1=a ");
        assert_eq!(after(zones, Event::Apply(node("1", "rack", "a"))), None);
        assert_eq!(after(zones, Event::Apply(node("2", "rack", "b"))).unwrap(), "1=a 2=b ");
        assert_eq!(after(zones, Event::Apply(node("1", "other", "a"))).unwrap(), "2=b ");
        assert_eq!(after(zones, Event::Delete(node("2", "rack", "b"))).unwrap(), "");
    }

    #[test]
    fn a_new_listing_drops_the_nodes_that_left_unseen() {
        let zones = &mut NodeZones::new("rack".into());
        assert_eq!(after(zones, Event::InitDone).unwrap(), "");
        after(zones, Event::Apply(node("1", "rack", "a")));

        after(zones, Event::Init);
        after(zones, Event::InitApply(node("2", "rack", "b")));

        assert_eq!(after(zones, Event::InitDone).unwrap(), "2=b ");
    }
}
