//! Picks the addresses or the ranges out of any text, such as a flow log or an alert.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::LazyLock;

use ipnet::IpNet;
use regex::Regex;

/// What could be an address, in either case. The dashboard's `scan.js` runs it too, so it keeps to
/// the syntax that JavaScript shares.
pub const PATTERN: &str = concat!(
    // IPv6 starts in a block that is in use, which tells it from the `ce:` of `source:fd00::1`.
    r"(?:[23][\da-f]{3}|f[c-e][\da-f]{2}|ff[0-3][\da-f]|64:ff9b):[\da-f:]{1,40}(?:(?:\.\d+){3})?",
    r"|::ffff:[\da-f]{1,4}:[\da-f]{1,4}|\B::1\b",
    // The host names of EC2 and of Kubernetes.
    r"|(?:ip|ec2)-\d+(?:-\d+){3}|\d+(?:-\d+){3}(?:\.[\w-]+){1,3}\.(?:pod|svc)\b",
    r"|\d+(?:\.\d+){3,}(?:\.in-addr\.arpa)?",
);

static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?i-u){PATTERN}")).expect("the pattern is valid"));

/// A piece of text that has the form of an address.
struct Mention<'a> {
    text: &'a str,
    /// `None` if it is malformed.
    address: Option<IpAddr>,
    /// All that follows it.
    rest: &'a str,
}

fn mentions(all: &str) -> impl Iterator<Item = Mention<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let found = ADDRESS.find_at(all, at)?;
            let word = found.as_str();
            let (text, address) = if !word.contains(':') {
                (word, word.parse().ok().or_else(|| spelled_ipv4(word)))
            } else if let Some((text, address)) = ipv6(word, &all[found.end()..]) {
                (text, Some(address.to_canonical()))
            } else if word.contains("::") {
                (word, None)
            } else {
                // A year or a port, which an address may follow.
                at = found.start() + 1;
                continue;
            };
            at = found.start() + text.len();
            return Some(Mention { text, address, rest: &all[at..] });
        }
    })
}

/// The address in a host name, or before a port.
fn spelled_ipv4(word: &str) -> Option<IpAddr> {
    let is_number = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit());
    let parts = word.split(['.', '-']).skip_while(|part| !is_number(part));
    let mut numbers = Vec::from_iter(parts.take_while(is_number));
    if word.ends_with(['a', 'A']) {
        // A name under `in-addr.arpa`.
        numbers.reverse();
    }
    // A fifth is the port, as tcpdump adds it. With more, there is no telling which four are meant.
    numbers.get(..4).filter(|_| numbers.len() <= 5)?.join(".").parse().ok()
}

/// The longest start of `word` that is an address, since a colon may bring a port or more text.
fn ipv6<'a>(word: &'a str, rest: &str) -> Option<(&'a str, Ipv6Addr)> {
    let mut ends = Vec::from_iter(word.rmatch_indices(':').map(|(at, _)| at));
    // The `e` of `fd00::1:error` is no group, unless the address needs it.
    let ends_in_word = rest.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.trim_end_matches(|c: char| c.is_ascii_alphabetic()).ends_with(':');
    ends.insert(usize::from(ends_in_word), word.len());
    ends.into_iter().find_map(|end| Some((&word[..end], word[..end].parse().ok()?)))
}

#[derive(Default)]
pub struct Scan<'a> {
    /// Each once, in the order of the text. An address is the smallest range.
    pub ranges: Vec<IpNet>,
    /// What has the form of an address and is none, such as `10.0.0.256`.
    pub malformed: Vec<&'a str>,
}

pub fn addresses(text: &str) -> Scan<'_> {
    let (mut scan, mut seen) = (Scan::default(), HashSet::new());
    for Mention { text, address, rest } in mentions(text) {
        let Some(address) = address else {
            scan.malformed.push(text);
            continue;
        };
        let range = length(rest).and_then(|length| IpNet::new(address, length).ok());
        // `10.0.0.7/24`, as `ip address` prints it, stands for the address.
        let range = range.filter(|it| it.network() == address).unwrap_or(address.into());
        if seen.insert(range) {
            scan.ranges.push(range);
        }
    }
    scan
}

/// The number after a slash, unless it starts the next address.
fn length(rest: &str) -> Option<u8> {
    let rest = rest.strip_prefix('/')?;
    let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let goes_on = matches!(after.as_bytes(), [b'.', b'0'..=b'9', ..]);
    rest[..rest.len() - after.len()].parse().ok().filter(|_| !goes_on)
}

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
    mentions(line).filter_map(|Mention { text, address, rest }| {
        let extent = EXTENT.captures(rest);
        let part = |name: &str| Some(extent.as_ref()?.name(name)?.as_str());
        if text.starts_with("0.") || text.starts_with("255.") {
            return None;
        }
        let Some(address) = address else {
            return part("length").or(part("mask")).map(|_| Err(text));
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
            ("2026-12-22T10:27:07.123Z 0a:1b:2c:3d:4e:5f 1.2.3 Face::add ::", ""),
            ("arn:aws:iam::111111111111:role/x [22/Dec/2026:10:27:07] Shop::Vpc::Private", ""),
            ("10.20.1.5.40001 > 10.20.9.9.domain: 1+", "10.20.1.5/32, 10.20.9.9/32"),
            ("ip-10-20-1-34.ec2.internal ec2-3-4-5-6.aws", "10.20.1.34/32, 3.4.5.6/32"),
            ("10-1-2-3.shop.pod.cluster.local 2026-12-22-10", "10.1.2.3/32"),
            ("PTR? 5.1.20.10.in-addr.arpa.", "10.20.1.5/32"),
            ("-L 3000:10.0.0.1:80 10.0.0.0/10.0.0.2", "10.0.0.1/32, 10.0.0.0/32, 10.0.0.2/32"),
            ("source:fd00::1:error inet6:fd00::2:51234", "fd00::1/128, fd00::2/128"),
            ("/fd00:0:0:0:0:0:0:1:443 [::1] ::ffff:a00:1", "fd00::1/128, ::1/128, 10.0.0.1/32"),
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
        let scan = addresses("10.0.0.256 010.0.0.1:80 1.3.6.1.4.1 fd00::12345");
        assert!(scan.ranges.is_empty());
        assert_eq!(scan.malformed, ["10.0.0.256", "010.0.0.1", "1.3.6.1.4.1", "fd00::12345"]);
    }

    /// Any characters but digits, which would make other addresses. Two in three are ASCII.
    fn noise(random: &mut fastrand::Rng) -> String {
        let characters = (0..random.usize(..6)).map(|_| match random.u8(..3) {
            0 => random.char(..),
            1 => random.char('\0'..='~'),
            _ => char::from(*random.choice(b".:/-_%@[]acefx").unwrap()),
        });
        characters.filter(|c| !c.is_ascii_digit()).collect()
    }

    #[test]
    fn an_address_is_found_whatever_is_around_it() {
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (before, mut after) = (noise(&mut random), noise(&mut random));
            let address: IpAddr = if random.bool() {
                [random.u8(1..255), random.u8(..), random.u8(..), random.u8(..)].into()
            } else {
                let mut groups = [0; 8].map(|_| if random.bool() { random.u16(..) } else { 0 });
                groups[0] = random.choice([0x2001, 0x2a05, 0xfd00, 0xfe80]).unwrap();
                groups[7] = random.u16(1..10);
                // These would be more of the address.
                after =
                    after.trim_start_matches(|c: char| c.is_ascii_hexdigit() || c == ':').into();
                groups.into()
            };
            let text = format!("{before}{address}{after}");
            let scan = addresses(&text);
            assert_eq!((scan.ranges, scan.malformed), (vec![address.into()], vec![]), "{text:?}");

            let range = IpNet::new(address, random.u8(16..=32)).unwrap().trunc();
            let text = format!("{before}{range}{after}");
            assert_eq!(addresses(&text).ranges, [range], "{text:?}");
            assert_eq!(Vec::from_iter(ranges(&text)), [Ok(range)], "{text:?}");
        }
    }
}
