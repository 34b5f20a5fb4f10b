//! Picks the addresses or the ranges out of any text, such as a flow log or an alert.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use ipnet::IpNet;
use regex::Regex;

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
    // Without a digit the text is more likely a path in a program, such as `Face::add`.
    if !text.contains(':') || !text.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let text = text.trim_end_matches('.');
    let without_port = text.rsplit_once('.').map(|(address, _)| address);
    let without_label = text.split_once(':').map(|(_, address)| address);
    let readings = [Some(text), text.strip_suffix(':'), without_port, without_label];
    readings.into_iter().flatten().find_map(|it| it.parse().ok())
}

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)\d+(\.\d+){3}|\b[\da-f]{1,4}(:[\da-f]{0,4}){2,7}";
    Regex::new(pattern).expect("the pattern is valid")
});

/// What can follow an address and make a range of it, in the same cell or in the next.
static EXTENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x) ^(?:
          [^0-9]{1,12}       (?<mask>   255 (?:\.[0-9]+){3} )
        | [\s,;|"]* / \s*    (?<length> [0-9]+ (?:\.[0-9])? )
        | \s* (?:-|–|to) \s* (?<last>   [0-9]+ (?:\.[0-9]+){3} )
        | [\s,;|"]+          (?<number> [0-9]+ (?:\.[0-9])? )
    )"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whatever a line could mean as a range, however it is written and whatever touches it. A range
/// of unknown size is given as its first address, and a malformed one as its text. Hosts, masks
/// and default routes are left out.
pub fn ranges(line: &str) -> impl Iterator<Item = Result<IpNet, &str>> {
    ADDRESS.find_iter(line).filter_map(move |found| {
        let (text, extent) = (found.as_str(), EXTENT.captures(&line[found.end()..]));
        let part = |name: &str| Some(extent.as_ref()?.name(name)?.as_str());
        if text.starts_with("0.") || text.starts_with("255.") {
            return None;
        }
        let Ok(address) = text.parse::<IpAddr>() else {
            return (text.contains('.') && part("length").or(part("mask")).is_some())
                .then_some(Err(text));
        };
        let with_length = |name: &str| IpNet::new(address, part(name)?.parse().ok()?).ok();
        let with_mask = || IpNet::with_netmask(address, part("mask")?.parse().ok()?).ok();
        let up_to_last = || {
            let last: IpAddr = part("last")?.parse().ok()?;
            std::iter::successors(Some(address.into()), IpNet::supernet)
                .find(|it| it.contains(&last))
        };
        // The number beside an address may be a length, or a VLAN.
        let starts_a_range =
            text.ends_with(".0") || with_length("number").is_some_and(|it| it.network() == address);
        let range = with_length("length").or_else(with_mask).or_else(up_to_last);
        range.or(starts_a_range.then(|| address.into())).map(|range| Ok(range.trunc()))
    })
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
    fn ranges_are_found_however_they_are_written() {
        for (text, expected) in [
            ("net10.1.0.0/16a,10.2.0.7 / 24. v6:fd00::/48", "10.1.0.0/16, 10.2.0.0/24, fd00::/48"),
            ("10.1.0.0 mask 255.255.0.0;10.2.0.0/255.255.255.0", "10.1.0.0/16, 10.2.0.0/24"),
            ("10.1.0.0–10.1.1.255, 10.2.0.10 to 10.2.0.20", "10.1.0.0/23, 10.2.0.0/27"),
            ("10.1.0.0 or 10.2.0.128,25", "10.1.0.0/32, 10.2.0.128/32"),
            ("10.1.0.1,20 8.8.8.8/8.8.4.4 0.0.0.0/0 ::/0 255.255.0.0 10:27:07/16 1.2.300.4", ""),
        ] {
            assert_eq!(join(ranges(text).map(Result::unwrap)), expected, "{text}");
        }
    }

    #[test]
    fn no_address_is_cut_out_of_a_malformed_one() {
        let scan = addresses("10.0.0.256 010.0.0.1:80");
        assert!(scan.ranges.is_empty());
        assert_eq!(scan.malformed, ["10.0.0.256", "010.0.0.1"]);
    }
}
