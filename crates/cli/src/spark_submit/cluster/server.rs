//! Finds the credentials for the API server that a master's URL names. They are never sent to any other.

use anyhow::{Context, Result, bail};
use http::Uri;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

/// The names by which a pod knows its own cluster's API server.
const OWN_CLUSTER: [&str; 4] =
    ["kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"];

pub enum Server {
    /// A context of the kubeconfig.
    Context(String),
    /// The cluster of the pod that this runs in.
    Own,
    /// Whichever cluster `firesteel submit` would use.
    Current,
    /// One that asks for no credentials, as behind `kubectl proxy`.
    Open(Uri),
}

/// `url` is what follows `k8s://`, and `context` is `spark.kubernetes.context`.
pub fn find(url: &str, context: Option<String>) -> Result<Server> {
    if url.is_empty() {
        return Ok(context.map_or(Server::Current, Server::Context));
    }
    let wanted = parse(url).with_context(|| format!("the master must be k8s://https://HOST:PORT, not k8s://{url}"))?;
    let kubeconfig = Kubeconfig::read();
    let matching = kubeconfig.as_ref().map_or_else(|_| Vec::new(), |kubeconfig| contexts_for(&wanted, kubeconfig));
    let current = kubeconfig.as_ref().ok().and_then(|kubeconfig| kubeconfig.current_context.as_ref());
    match (context, &matching[..]) {
        (Some(name), _) if matching.contains(&name) => Ok(Server::Context(name)),
        (Some(name), _) => {
            bail!("spark.kubernetes.context is {name}, but the kubeconfig has no such context for {wanted}")
        }
        (None, _) if let Some(name) = current.filter(|name| matching.contains(name)) => {
            Ok(Server::Context(name.clone()))
        }
        (None, [name]) => Ok(Server::Context(name.clone())),
        (None, [_, ..]) => bail!("set spark.kubernetes.context to one of those for {wanted}: {}", matching.join(", ")),
        (None, []) if is_own_cluster(&wanted) => Ok(Server::Own),
        (None, []) if wanted.scheme_str() == Some("http") => Ok(Server::Open(wanted)),
        (None, []) => {
            kubeconfig.with_context(|| format!("cannot find credentials for {wanted}; set KUBECONFIG"))?;
            bail!("no context of the kubeconfig is for {wanted}; add one, or write --master k8s:// for the current one")
        }
    }
}

impl Server {
    pub async fn configure(self) -> Result<Config> {
        let mut config = match self {
            Self::Context(name) => {
                let options = KubeConfigOptions { context: Some(name.clone()), ..KubeConfigOptions::default() };
                Config::from_kubeconfig(&options).await.with_context(|| format!("cannot use the context {name}"))?
            }
            Self::Own => Config::incluster().context("cannot use this pod's service account")?,
            Self::Current => Config::infer().await.context("cannot find a cluster; set KUBECONFIG")?,
            Self::Open(url) => Config::new(url),
        };
        // As in Spark, the context's namespace is not used.
        config.default_namespace = "default".into();
        Ok(config)
    }
}

/// As in Spark, a URL with no scheme is HTTPS.
fn parse(url: &str) -> Option<Uri> {
    let url: Uri = if url.contains("://") { url.parse() } else { format!("https://{url}").parse() }.ok()?;
    (url.host().is_some() && matches!(url.scheme_str(), Some("http" | "https"))).then_some(url)
}

fn is_same_server(left: &Uri, right: &Uri) -> bool {
    let [left, right] = [left, right].map(|url| {
        let is_secure = url.scheme_str() == Some("https");
        let port = url.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
        (is_secure, url.host().map(str::to_ascii_lowercase), port, url.path().trim_end_matches('/'))
    });
    left == right
}

fn contexts_for(wanted: &Uri, kubeconfig: &Kubeconfig) -> Vec<String> {
    let server_of = |cluster: &str| {
        let named = kubeconfig.clusters.iter().find(|named| named.name == cluster)?;
        parse(named.cluster.as_ref()?.server.as_ref()?)
    };
    let matching = kubeconfig.contexts.iter().filter(|named| {
        let server = named.context.as_ref().and_then(|context| server_of(&context.cluster));
        server.is_some_and(|server| is_same_server(&server, wanted))
    });
    matching.map(|named| named.name.clone()).collect()
}

fn is_own_cluster(wanted: &Uri) -> bool {
    let has_its_name = wanted.host().is_some_and(|host| OWN_CLUSTER.contains(&host));
    Config::incluster().is_ok_and(|own| has_its_name || is_same_server(&own.cluster_url, wanted))
}
