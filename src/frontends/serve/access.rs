//! Who may ask.

use std::net::{IpAddr, SocketAddr};

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::support::error::{Error, Result};

#[derive(Clone)]
pub struct Access {
    token: Option<String>,
    checks_host: bool,
}

impl Access {
    pub fn new(address: SocketAddr, token: Option<String>, no_auth: bool) -> Result<Self> {
        let token = token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        if token.iter().flat_map(|token| token.bytes()).any(|it| !(b' '..=b'~').contains(&it)) {
            return Err(Error::hinted(
                "SUBNETCTL_SERVE_TOKEN has a character that no client can send in a header",
                "use only printable ASCII",
            ));
        }
        let is_loopback = address.ip().to_canonical().is_loopback();
        if !is_loopback && token.is_none() && !no_auth {
            return Err(Error::hinted(
                format!(
                    "{address} is not a loopback address, and anyone who reaches it would see the \
                     whole inventory"
                ),
                "set SUBNETCTL_SERVE_TOKEN, or pass --no-auth behind a proxy that authenticates",
            ));
        }
        Ok(Self { token, checks_host: is_loopback })
    }

    /// A web page can point its own name at 127.0.0.1, but cannot choose the Host that it sends.
    pub(super) fn accepts_host(&self, headers: &HeaderMap) -> bool {
        let host = header(headers, &HOST).and_then(|host| host.parse::<Authority>().ok());
        let is_local = |host: &str| {
            host.eq_ignore_ascii_case("localhost")
                || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
        };
        !self.checks_host || host.is_some_and(|host| is_local(host.host()))
    }

    pub(super) fn accepts_token(&self, headers: &HeaderMap) -> bool {
        let given = header(headers, &AUTHORIZATION).and_then(|value| value.split_once(' '));
        let given = given
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map_or("", |(_, token)| token.trim());
        // Hashed, so that the time taken does not tell the length either.
        self.token
            .as_ref()
            .is_none_or(|token| Sha256::digest(token)[..].ct_eq(&Sha256::digest(given)[..]).into())
    }
}

/// Whether a browser sent this for a page of some other site.
pub(super) fn is_cross_site(headers: &HeaderMap) -> bool {
    // The browser's own word holds behind a proxy too, where the Host may not be the page's.
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin";
    }
    let origin = header(headers, &ORIGIN)
        .map(|origin| origin.split_once("://").map_or(origin, |(_, host)| host));
    origin.is_some() && origin != header(headers, &HOST)
}

fn header<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
