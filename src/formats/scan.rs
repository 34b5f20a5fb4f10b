//! Picks the addresses out of any text, such as a flow log or an alert.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

#[derive(Default)]
pub struct Scan<'a> {
    /// Each once, in the order of the text. An address is the smallest range.
    pub ranges: Vec<IpNet>,
    /// Four numbers with dots between them that are no address, such as `10.0.0.256`.
    pub malformed: Vec<&'a str>,
}

pub fn addresses(text: &str) -> Scan<'_> {
    let mut scan = Scan::default();
    for word in text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '.' | ':' | '/')) {
        let mut parts = word.split('/').peekable();
        while let Some(part) = parts.next() {
            let length =
                parts.peek().and_then(|it| it.trim_end_matches(['.', ':']).parse::<u8>().ok());
            if let Some(address) = ipv6(part) {
                scan.ranges.push(range(address.to_canonical(), length));
                continue;
            }
            for quad in part.split(':').filter_map(dotted_quad) {
                let length = if part.ends_with(quad) { length } else { None };
                match quad.parse::<Ipv4Addr>() {
                    Ok(address) => scan.ranges.push(range(address.into(), length)),
                    Err(_) => scan.malformed.push(quad),
                }
            }
        }
    }
    let mut seen = HashSet::new();
    scan.ranges.retain(|range| seen.insert(*range));
    scan
}

/// `10.0.0.7/24`, as `ip address` prints it, stands for the address.
fn range(address: IpAddr, length: Option<u8>) -> IpNet {
    match length.and_then(|length| IpNet::new(address, length).ok()) {
        Some(range) if range.network() == address => range,
        _ => address.into(),
    }
}

/// The four numbers that are all of this text, but for full stops and a port as tcpdump adds it.
fn dotted_quad(text: &str) -> Option<&str> {
    let text = text.trim_matches('.');
    if !text.split('.').all(|it| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit())) {
        return None;
    }
    match text.split('.').count() {
        4 => Some(text),
        5 => text.rsplit_once('.').map(|(quad, _port)| quad),
        _ => None,
    }
}

fn ipv6(text: &str) -> Option<Ipv6Addr> {
    // Without a digit it is more likely a path in a program, such as `Face::add`.
    if !text.contains(':') || !text.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let text = text.trim_end_matches('.');
    let without_port = text.rsplit_once('.').map(|(address, _)| address);
    let without_label = text.split_once(':').map(|(_, address)| address);
    let readings = [Some(text), text.strip_suffix(':'), without_port, without_label];
    readings.into_iter().flatten().find_map(|it| it.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::text::join;

    #[test]
    fn addresses_are_found_among_other_words() {
        for (text, expected) in [
            ("10.20.2.17:443, 10.20.2.17:80", "10.20.2.17/32"),
            ("2 eni-0a1 10.0.0.9 10.0.0.1 443 6 ACCEPT", "10.0.0.9/32, 10.0.0.1/32"),
            (r#"{"src":"10.0.0.1"} dst:10.0.0.2."#, "10.0.0.1/32, 10.0.0.2/32"),
            ("IP 10.0.0.1.443 > 2001:db8::1.80: Flags", "10.0.0.1/32, 2001:db8::1/128"),
            (
                "https://10.0.0.8:80/29 10.0.0.0/24 10.0.0.7/24",
                "10.0.0.8/32, 10.0.0.0/24, 10.0.0.7/32",
            ),
            ("[2001:DB8::1]:443 src:fd00::/48", "2001:db8::1/128, fd00::/48"),
            ("::ffff:10.0.0.1 fe80::1%eth0", "10.0.0.1/32, fe80::1/128"),
            ("2026-12-22T10:27:07.123Z 0a:1b:2c:3d:4e:5f v1.2.3.4 1.2.3 Face::add ::", ""),
            ("arn:aws:iam::111111111111:role/x 1.3.6.1.4.1", ""),
        ] {
            let scan = addresses(text);
            assert_eq!(join(scan.ranges), expected, "{text}");
            assert!(scan.malformed.is_empty(), "{text}");
        }
    }

    #[test]
    fn no_address_is_cut_out_of_a_malformed_one() {
        let scan = addresses("10.0.0.256 010.0.0.1:80");
        assert!(scan.ranges.is_empty());
        assert_eq!(scan.malformed, ["10.0.0.256", "010.0.0.1"]);
    }
}
