//! Watches the cluster into caches, and queues whatever a change may concern.

use std::fmt::Debug;
use std::sync::Arc;

use firesteel_api::names::{Attempt, ZONES_CONFIG_MAP};
use firesteel_api::protocol::{Message, Zones};
use futures::channel::mpsc;
use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod};
use kube::core::PartialObjectMeta;
use kube::runtime::WatchStreamExt;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::warn;

use crate::scope::Scope;
use crate::stored_job::StoredJob;
use crate::zones::NodeZones;

/// Objects to reconcile.
pub type Queue<K> = mpsc::UnboundedReceiver<ObjectRef<K>>;

pub struct Queues {
    pub jobs: Queue<StoredJob>,
    pub drivers: Queue<Pod>,
}

/// What the cluster looked like a moment ago. That something is absent from a cache proves nothing.
pub struct Caches {
    pub jobs: Store<StoredJob>,
    pub drivers: Store<Pod>,
    pub zone_maps: Store<ConfigMap>,
    zones: ZoneFeed,
}

/// `None` until the nodes have been listed.
pub type ZoneFeed = watch::Receiver<Option<Arc<KnownZones>>>;

/// The nodes' zones, encoded once so that each job's namespace can be checked cheaply.
pub struct KnownZones {
    pub zones: Zones,
    pub encoded: String,
}

impl Caches {
    /// Waits until everything has been listed once.
    pub async fn filled(&self) -> anyhow::Result<()> {
        self.jobs.wait_until_ready().await?;
        self.drivers.wait_until_ready().await?;
        self.zone_maps.wait_until_ready().await?;
        self.zones.clone().wait_for(Option::is_some).await?;
        Ok(())
    }

    pub fn zones(&self) -> Option<Arc<KnownZones>> {
        self.zones.borrow().clone()
    }
}

/// Starts the watch on the nodes, which every scope shares.
pub fn start_zones(client: &Client, label: String, watches: &mut JoinSet<()>) -> ZoneFeed {
    let (sender, feed) = watch::channel(None);
    let mut node_zones = NodeZones::new(label);
    let nodes = Api::<PartialObjectMeta<Node>>::all(client.clone());
    watches.spawn(follow(watch_all(nodes, Config::default()), move |event| {
        if let Some(zones) = node_zones.observe(event) {
            sender.send_replace(Some(Arc::new(KnownZones { zones: zones.clone(), encoded: zones.encode() })));
        }
    }));
    feed
}

/// Starts one scope's watches, which run until the set is dropped.
pub fn start(client: &Client, scope: &Scope, zones: ZoneFeed, watches: &mut JoinSet<()>) -> (Caches, Queues) {
    let (jobs, job_writer) = reflector::store();
    let (drivers, driver_writer) = reflector::store();
    let (zone_maps, zone_map_writer) = reflector::store();
    let (job_sender, job_queue) = mpsc::unbounded();
    let (driver_sender, driver_queue) = mpsc::unbounded();
    let router = Router { jobs: jobs.clone(), drivers: drivers.clone(), job_sender, driver_sender };

    let events = watch_all::<StoredJob>(scope.api(client), Config::default()).reflect(job_writer);
    watches.spawn(router.clone().route(events, |router, job| router.wake(job.attempt())));

    let config = Config::default().labels(&crate::drivers::selector());
    let events = watch_all::<Pod>(scope.api(client), config).modify(forget_environment).reflect(driver_writer);
    watches.spawn(router.clone().route(events, |router, pod| router.wake(Attempt::from_labels(&pod.metadata))));

    let config = Config::default().fields(&format!("metadata.name={ZONES_CONFIG_MAP}"));
    let events = watch_all::<ConfigMap>(scope.api(client), config).reflect(zone_map_writer);
    watches.spawn(router.clone().route(events, |router, map| router.wake_jobs(map.metadata.namespace.as_deref())));

    let mut changes = zones.clone();
    watches.spawn(async move {
        while changes.changed().await.is_ok() {
            router.wake_jobs(None);
        }
    });

    (Caches { jobs, drivers, zone_maps, zones }, Queues { jobs: job_queue, drivers: driver_queue })
}

fn watch_all<K>(api: Api<K>, config: Config) -> impl Stream<Item = watcher::Result<Event<K>>> + Send + use<K>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let events = watcher::watcher(api, config).default_backoff();
    events.modify(|object| object.meta_mut().managed_fields = None)
}

/// The launch settings are the bulk of a driver pod, and the operator never reads them back.
fn forget_environment(pod: &mut Pod) {
    for container in pod.spec.iter_mut().flat_map(|spec| &mut spec.containers) {
        container.env = None;
    }
}

async fn follow<K>(events: impl Stream<Item = watcher::Result<Event<K>>>, mut handle: impl FnMut(Event<K>))
where
    K: Resource<DynamicType = ()>,
{
    let mut events = std::pin::pin!(events);
    while let Some(event) = events.next().await {
        match event {
            Ok(event) => handle(event),
            Err(error) => warn!("the watch on {} will be resumed: {error}", K::plural(&())),
        }
    }
}

/// A send fails only when the process is ending.
#[derive(Clone)]
struct Router {
    jobs: Store<StoredJob>,
    drivers: Store<Pod>,
    job_sender: mpsc::UnboundedSender<ObjectRef<StoredJob>>,
    driver_sender: mpsc::UnboundedSender<ObjectRef<Pod>>,
}

impl Router {
    async fn route<K>(self, events: impl Stream<Item = watcher::Result<Event<K>>>, changed: fn(&Self, &K))
    where
        K: Resource<DynamicType = ()>,
    {
        follow(events, |event| match event {
            Event::Apply(object) | Event::Delete(object) => changed(&self, &object),
            // A listing reaches the cache only when it is complete, and does not say what was deleted meanwhile.
            Event::Init | Event::InitApply(_) => {}
            Event::InitDone => {
                self.wake_jobs(None);
                for pod in self.drivers.state() {
                    let _ = self.driver_sender.unbounded_send(ObjectRef::from_obj(&*pod));
                }
            }
        })
        .await;
    }

    fn wake(&self, attempt: Option<Attempt>) {
        let Some(attempt) = attempt else { return };
        let _ = self.job_sender.unbounded_send(ObjectRef::new(&attempt.job).within(&attempt.namespace));
        let _ = self.driver_sender.unbounded_send(ObjectRef::new(&attempt.driver_name()).within(&attempt.namespace));
    }

    /// Wakes the jobs of one namespace, or of all.
    fn wake_jobs(&self, namespace: Option<&str>) {
        for job in self.jobs.state_filter(|job| namespace.is_none() || job.namespace().as_deref() == namespace) {
            let _ = self.job_sender.unbounded_send(ObjectRef::from_obj(&*job));
        }
    }
}
