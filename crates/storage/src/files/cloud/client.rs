//! Makes the client for a bucket, and sends requests through it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::multipart::MultipartStore;
use object_store::signer::Signer;
use object_store::{BackoffConfig, ClientConfigKey, ObjectStore, RetryConfig};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::settings::{S3Config, StoreSettings};
use super::transport::Transport;
use crate::error::Context;
use crate::{Result, block_on};

/// Each holds unless the provider's variable, such as `AWS_READ_TIMEOUT`, is set. A request is given up for silence
/// rather than for length. Plain HTTP is used only for an endpoint that the user wrote that way.
const DEFAULTS: [(ClientConfigKey, &str); 3] =
    [(ClientConfigKey::AllowHttp, "true"), (ClientConfigKey::Timeout, "15m"), (ClientConfigKey::ReadTimeout, "60s")];

/// Each request to a bucket takes a socket, and a process often may open only 1,024 files.
const MAX_REQUESTS: usize = 128;

/// S3 answers "slow down" for as long as it takes to scale a prefix. A request keeps its first signature, and so
/// cannot be repeated for more than five minutes.
fn retries() -> RetryConfig {
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(5), ..BackoffConfig::default() };
    RetryConfig { backoff, max_retries: usize::MAX, retry_timeout: Duration::from_secs(4 * 60) }
}

fn defaults(prefix: &str) -> impl Iterator<Item = (ClientConfigKey, &'static str)> {
    let is_set = move |key: &ClientConfigKey| std::env::var_os(format!("{prefix}_{}", key.as_ref().to_uppercase()));
    DEFAULTS.into_iter().filter(move |(key, _)| is_set(key).is_none())
}

#[derive(Clone)]
pub struct Client {
    pub store: Arc<dyn ObjectStore>,
    pub multipart: Arc<dyn MultipartStore>,
    /// Signs the request that lists open uploads, where there is such a thing.
    pub signer: Option<Arc<dyn Signer>>,
}

impl Client {
    fn of<S: ObjectStore + MultipartStore + Signer>(store: S, lists_uploads: bool) -> Self {
        let store = Arc::new(store);
        let signer = lists_uploads.then(|| store.clone() as Arc<dyn Signer>);
        Self { multipart: store.clone(), signer, store }
    }
}

/// The way to one bucket.
pub struct Connection {
    pub root: String,
    pub transport: Transport,
    /// `None` for the other providers.
    s3: Option<S3Config>,
    /// The client, and the region that S3 had named when it was made.
    current: Mutex<(Client, Option<String>)>,
    requests: Semaphore,
}

impl Connection {
    pub fn open(root: &str, settings: &StoreSettings) -> Result<Self> {
        let transport = Transport::default();
        let s3 = root.strip_prefix("s3://").map(|bucket| settings.s3(bucket)).transpose()?;
        let client = match &s3 {
            Some(config) => s3_client(root, config, &transport),
            None if root.starts_with("gs://") => google_client(root, &transport),
            None => azure_client(root, &transport),
        };
        Ok(Self::new(root, transport, s3, client.context("connect to", root)?))
    }

    fn new(root: &str, transport: Transport, s3: Option<S3Config>, client: Client) -> Self {
        let current = Mutex::new((client, None));
        Self { root: root.to_owned(), transport, s3, current, requests: Semaphore::new(MAX_REQUESTS) }
    }

    #[cfg(test)]
    pub fn in_memory(root: &str) -> Self {
        let store = Arc::new(object_store::memory::InMemory::new());
        Self::new(root, Transport::default(), None, Client { multipart: store.clone(), signer: None, store })
    }

    #[cfg(test)]
    pub fn to_s3(root: &str, config: S3Config) -> Self {
        let transport = Transport::default();
        let client = s3_client(root, &config, &transport).unwrap();
        Self::new(root, transport, Some(config), client)
    }

    pub fn is_azure(&self) -> bool {
        self.root.starts_with("abfss://")
    }

    /// Whether the user has said that the store cannot create an object only if it is absent.
    pub fn lacks_conditional_put(&self) -> bool {
        self.s3.as_ref().and_then(|s3| s3.get(&AmazonS3ConfigKey::ConditionalPut)).is_some_and(|put| put == "disabled")
    }

    /// Starts a request. If the bucket turns out to be in another region, it is sent again, and so are all later ones.
    pub fn start<T, F>(
        self: &Arc<Self>,
        request: impl Fn(Client) -> F + Send + 'static,
    ) -> io::Result<AbortOnDropHandle<object_store::Result<T>>>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send,
    {
        let connection = Arc::clone(self);
        super::start(async move {
            let _permit = connection.requests.acquire().await;
            let (client, region) = connection.client()?;
            let first = request(client);
            match first.await {
                Err(_) if *connection.transport.right_region.lock() != region => {}
                outcome => return outcome,
            }
            let second = request(connection.client()?.0);
            second.await
        })
    }

    /// Sends a request, and waits for its outcome.
    pub fn call<T, F>(self: &Arc<Self>, request: impl Fn(Client) -> F + Send + 'static) -> io::Result<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send,
    {
        Ok(block_on(self.start(request)?)??)
    }

    fn client(&self) -> object_store::Result<(Client, Option<String>)> {
        let mut current = self.current.lock();
        let right_region = self.transport.right_region.lock().clone();
        if let (Some(config), Some(region)) = (&self.s3, &right_region)
            && current.1 != right_region
        {
            let mut config = config.clone();
            config.insert(AmazonS3ConfigKey::Region, region.clone());
            *current = (s3_client(&self.root, &config, &self.transport)?, right_region);
        }
        Ok(current.clone())
    }
}

fn s3_client(root: &str, config: &S3Config, transport: &Transport) -> object_store::Result<Client> {
    let mut builder =
        AmazonS3Builder::new().with_url(root).with_retry(retries()).with_http_connector(transport.clone());
    for (key, value) in DEFAULTS {
        builder = builder.with_config(AmazonS3ConfigKey::Client(key), value);
    }
    for (key, value) in config {
        builder = builder.with_config(*key, value);
    }
    // To sign, a client without keys would go looking for some.
    let is_signed = !config.contains_key(&AmazonS3ConfigKey::SkipSignature);
    Ok(Client::of(builder.build()?, is_signed))
}

fn google_client(root: &str, transport: &Transport) -> object_store::Result<Client> {
    let mut builder = GoogleCloudStorageBuilder::from_env().with_url(root).with_retry(retries());
    for (key, value) in defaults("GOOGLE") {
        builder = builder.with_config(GoogleConfigKey::Client(key), value);
    }
    Ok(Client::of(builder.with_http_connector(transport.clone()).build()?, true))
}

/// Azure lists no uploads. It drops their blocks by itself after a week.
fn azure_client(root: &str, transport: &Transport) -> object_store::Result<Client> {
    let mut builder = MicrosoftAzureBuilder::from_env().with_url(root).with_retry(retries());
    for (key, value) in defaults("AZURE") {
        builder = builder.with_config(AzureConfigKey::Client(key), value);
    }
    Ok(Client::of(builder.with_http_connector(transport.clone()).build()?, false))
}
