//! Mutual TLS with the one client that has started the provider.

use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{self, WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme,
};
use tokio_rustls::TlsAcceptor;

use crate::support::error::{Error, Result};

/// `client` is that client's certificate, as PEM. Also gives the provider's own, which is new.
pub fn acceptor(client: &str) -> Result<(TlsAcceptor, CertificateDer<'static>)> {
    let certificate = CertificateDer::from_pem_slice(client.as_bytes())
        .map_err(|error| Error::new(format!("PLUGIN_CLIENT_CERT is no certificate: {error}")))?;
    // Only this one verifies the P-521 signatures that Terraform makes.
    let provider = Arc::new(aws_lc_rs::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let own = rcgen::generate_simple_self_signed(["localhost".into()]).map_err(Error::new)?;
    let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(Error::new)?
        .with_client_cert_verifier(Arc::new(Only { certificate, algorithms }))
        .with_single_cert(vec![own.cert.der().clone()], key)
        .map_err(Error::new)?;
    config.alpn_protocols = vec![b"h2".into()];
    Ok((Arc::new(config).into(), own.cert.into()))
}

/// Terraform presents a CA's certificate as its own, which the usual verifier refuses.
#[derive(Debug)]
struct Only {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verified<T> = Result<T, rustls::Error>;

impl ClientCertVerifier for Only {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Verified<ClientCertVerified> {
        match *presented == self.certificate {
            true => Ok(ClientCertVerified::assertion()),
            false => Err(CertificateError::UnknownIssuer.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
