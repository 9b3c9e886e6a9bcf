//! Follows the ConfigMap in which the operator keeps the zone of every node.

use std::collections::BTreeMap;

use firesteel_api::protocol::{Message, ZONES_KEY, Zones};
use firesteel_scheduler::{NodeName, ZoneName};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::watcher::Event;

type ZoneMap = BTreeMap<NodeName, ZoneName>;

#[derive(Debug, Default)]
pub struct ZoneTracker {
    reported: Option<ZoneMap>,
    label: Option<String>,
}

impl ZoneTracker {
    /// Whether the driver has been given a map.
    pub fn has_reported(&self) -> bool {
        self.reported.is_some()
    }

    /// The zone of every node that has one.
    pub fn zones(&self) -> &ZoneMap {
        static NONE: ZoneMap = ZoneMap::new();
        self.reported.as_ref().unwrap_or(&NONE)
    }

    /// The node label that holds the zones.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// The label and the zone that keep an executor in the zone of the driver's node, or why they are not known.
    pub fn confinement(&self, node: &str) -> Result<(&str, &ZoneName), String> {
        self.label().zip(self.zones().get(&NodeName::from(node))).ok_or_else(|| {
            let label = self.label().unwrap_or("zone");
            format!("the driver's node {node} has no {label} label; label it, or set spec.placement to AnyZone")
        })
    }

    /// The map to give the driver, if the event changes it. Zones only guide placement, so a ConfigMap that is missing
    /// or unreadable stops nothing: the last map stands, or an empty one.
    pub fn observe(&mut self, event: Event<ConfigMap>) -> Option<ZoneMap> {
        let zones = match event {
            Event::Apply(config_map) | Event::InitApply(config_map) => {
                let Zones { nodes, label } = read(&config_map)?;
                self.label = label;
                nodes.iter().map(|(node, zone)| (node.as_str().into(), zone.as_str().into())).collect()
            }
            Event::InitDone if self.reported.is_none() => ZoneMap::new(),
            Event::Init | Event::InitDone | Event::Delete(_) => return None,
        };
        (self.reported.replace(zones.clone()).as_ref() != Some(&zones)).then_some(zones)
    }
}

fn read(config_map: &ConfigMap) -> Option<Zones> {
    let text = config_map.data.as_ref().and_then(|data| data.get(ZONES_KEY)).map_or("", String::as_str);
    Zones::decode(text).inspect_err(|error| tracing::warn!("cannot read the nodes' zones: {error}")).ok()
}

#[cfg(test)]
mod tests {
    use firesteel_api::children::zones_config_map;

    use super::*;

    fn node_in(zone: &str) -> ConfigMap {
        zones_config_map("team", &Zones { nodes: [("node-1".into(), zone.into())].into(), label: None })
    }

    #[test]
    fn each_change_is_reported_once() {
        let mut tracker = ZoneTracker::default();

        assert_eq!(tracker.observe(Event::InitApply(node_in("a"))), Some([("node-1".into(), "a".into())].into()));
        assert_eq!(tracker.observe(Event::InitDone), None);
        assert_eq!(tracker.observe(Event::Apply(node_in("a"))), None);
        assert_eq!(tracker.observe(Event::Apply(node_in("b"))), Some([("node-1".into(), "b".into())].into()));
        assert_eq!(tracker.observe(Event::Delete(node_in("b"))), None);
    }

    #[test]
    fn a_single_zone_needs_the_drivers_node_to_have_one() {
        let mut tracker = ZoneTracker::default();
        let zones = Zones { nodes: [("node-1".into(), "a".into())].into(), label: Some("rack".into()) };
        tracker.observe(Event::Apply(zones_config_map("team", &zones)));

        assert_eq!(tracker.confinement("node-1"), Ok(("rack", &"a".into())));
        assert!(tracker.confinement("node-2").unwrap_err().contains("node-2 has no rack label"));
    }

    #[test]
    fn without_a_readable_map_the_job_starts_with_no_zones() {
        let mut tracker = ZoneTracker::default();

        assert_eq!(tracker.observe(Event::InitApply(ConfigMap::default())), None);
        assert!(!tracker.has_reported());
        assert_eq!(tracker.observe(Event::InitDone), Some(ZoneMap::new()));
    }
}
