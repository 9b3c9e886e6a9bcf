//! Keys made for one driver attempt. Whoever can send a task can run code, so every connection proves both of its ends.
//! The authority's own key is discarded once it has signed a certificate for the driver and one for its executors.

use std::net::SocketAddr;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde::{Deserialize, Serialize};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig};

use super::{CONNECTION_WINDOW, STREAM_WINDOW};
use crate::error::with_causes;

pub const DRIVER: &str = "driver.firesteel";
pub const EXECUTOR: &str = "executor.firesteel";

/// One side's key and certificate, and the authority that it trusts. It has no `Debug`, so it cannot be logged.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    authority: String,
    certificate: String,
    key: String,
}

impl Credentials {
    /// New credentials for a driver and for its executors.
    pub fn generate() -> Result<(Self, Self), String> {
        let generate = || {
            let mut params = CertificateParams::default();
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.distinguished_name.push(DnType::CommonName, "firesteel driver attempt");
            let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
            let issue = |name: &str| -> Result<Self, rcgen::Error> {
                let key = KeyPair::generate()?;
                let certificate = CertificateParams::new([name.to_owned()])?.signed_by(&key, &authority)?;
                Ok(Self { authority: authority.pem(), certificate: certificate.pem(), key: key.serialize_pem() })
            };
            Ok((issue(DRIVER)?, issue(EXECUTOR)?))
        };
        generate().map_err(|error: rcgen::Error| format!("cannot make TLS keys: {error}"))
    }

    /// Makes aws-lc-rs the process's TLS provider, unless the program has chosen one.
    pub fn install_provider() {
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    }

    fn identity(&self) -> Identity {
        Identity::from_pem(&self.certificate, &self.key)
    }

    pub(super) fn server(&self) -> Result<Server, String> {
        let tls =
            ServerTlsConfig::new().identity(self.identity()).client_ca_root(Certificate::from_pem(&self.authority));
        let server = Server::builder().tls_config(tls).map_err(|error| with_causes(&error))?;
        Ok(server.initial_stream_window_size(STREAM_WINDOW).initial_connection_window_size(CONNECTION_WINDOW))
    }

    /// How to reach `address`, which must prove that it is `name`.
    pub(super) fn endpoint(&self, address: SocketAddr, name: &str) -> Result<Endpoint, String> {
        self.endpoint_as(Some(self), address, name)
    }

    /// The same, showing the certificate of `who`.
    pub(super) fn endpoint_as(&self, who: Option<&Self>, address: SocketAddr, name: &str) -> Result<Endpoint, String> {
        let tls = ClientTlsConfig::new().domain_name(name).ca_certificate(Certificate::from_pem(&self.authority));
        let tls = who.into_iter().fold(tls, |tls, who| tls.identity(who.identity()));
        let endpoint =
            Endpoint::from_shared(format!("https://{address}")).and_then(|endpoint| endpoint.tls_config(tls));
        Ok(endpoint
            .map_err(|error| with_causes(&error))?
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(256 << 10))
    }
}
