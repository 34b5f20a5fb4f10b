//! A range as two numbers, so that the model shares no arithmetic with the product.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use fastrand::Rng;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// Every IPv4 address is below every IPv6 address that is used here.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "IpNet", into = "IpNet")]
pub struct Span(u128, u128);

impl Span {
    pub fn parse(text: &str) -> Self {
        text.parse::<IpNet>().unwrap().into()
    }

    pub fn is_ipv4(self) -> bool {
        self.0 >> 32 == 0
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 < other.0 + other.1 && other.0 < self.0 + self.1
    }

    pub fn holds(self, other: Self) -> bool {
        self.0 <= other.0 && other.0 + other.1 <= self.0 + self.1
    }

    pub fn shifted(self, times: u128) -> Self {
        Self(self.0 + times * self.1, self.1)
    }

    pub fn any_part(self, length: u8, rng: &mut Rng) -> Self {
        let size = 1 << (if self.is_ipv4() { 32 } else { 128 } - length);
        Self(self.0 / size * size, size).shifted(rng.u128(..(self.1 / size).max(1)))
    }
}

impl From<IpNet> for Span {
    fn from(range: IpNet) -> Self {
        let first = match range.addr() {
            IpAddr::V4(address) => address.to_bits().into(),
            IpAddr::V6(address) => address.to_bits(),
        };
        Self(first, 1 << (range.max_prefix_len() - range.prefix_len()))
    }
}

impl From<Span> for IpNet {
    fn from(Span(first, size): Span) -> Self {
        let host_bits = size.ilog2() as u8;
        match u32::try_from(first) {
            Ok(first) => Self::new_assert(Ipv4Addr::from(first).into(), 32 - host_bits),
            Err(_) => Self::new_assert(Ipv6Addr::from(first).into(), 128 - host_bits),
        }
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", IpNet::from(*self))
    }
}
