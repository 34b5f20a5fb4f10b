//! AWS's partitions, and the hosts that we choose ourselves. The SDK chooses all others.

pub struct Partition {
    pub name: &'static str,
    region_prefix: &'static str,
    /// A region that every account has.
    pub first_region: &'static str,
    domain: &'static str,
}

const COMMERCIAL: Partition = Partition::new("aws", "", "us-east-1", "amazonaws.com");

static OTHERS: [Partition; 7] = [
    Partition::new("aws-cn", "cn-", "cn-north-1", "amazonaws.com.cn"),
    Partition::new("aws-us-gov", "us-gov-", "us-gov-west-1", "amazonaws.com"),
    Partition::new("aws-eusc", "eusc-", "eusc-de-east-1", "amazonaws.eu"),
    Partition::new("aws-iso", "us-iso-", "us-iso-east-1", "c2s.ic.gov"),
    Partition::new("aws-iso-b", "us-isob-", "us-isob-east-1", "sc2s.sgov.gov"),
    Partition::new("aws-iso-e", "eu-isoe-", "eu-isoe-west-1", "cloud.adc-e.uk"),
    Partition::new("aws-iso-f", "us-isof-", "us-isof-south-1", "csp.hci.ic.gov"),
];

impl Partition {
    const fn new(
        name: &'static str,
        region_prefix: &'static str,
        first_region: &'static str,
        domain: &'static str,
    ) -> Self {
        Self { name, region_prefix, first_region, domain }
    }

    /// The partition of a region or an ARN. Anything else is taken to be commercial.
    pub fn of(hint: &str) -> &'static Self {
        let named = hint.split(':').nth(1);
        let fits = |it: &&Self| hint.starts_with(it.region_prefix) || named == Some(it.name);
        OTHERS.iter().find(fits).unwrap_or(&COMMERCIAL)
    }
}

/// The URL that a bucket's keys are appended to.
pub fn bucket_url(bucket: &str, region: &str, fips: bool) -> String {
    let domain = Partition::of(region).domain;
    // S3's certificates cover one label in front of its own name.
    match (fips, is_one_label(bucket)) {
        (false, _) => format!("https://s3.{region}.{domain}/{bucket}"),
        // The FIPS hosts want the bucket in the host's name.
        (true, true) => format!("https://{bucket}.s3-fips.{region}.{domain}"),
        (true, false) => format!("https://s3-fips.{region}.{domain}/{bucket}"),
    }
}

/// The region that an SQS queue's URL names. The URL itself is never connected to.
pub fn queue_region(url: &str) -> Option<&str> {
    let mut labels = url.strip_prefix("https://")?.split('.');
    match (labels.next()?, labels.next()?) {
        ("sqs" | "sqs-fips", region) | (region, "queue") if is_one_label(region) => Some(region),
        _ => None,
    }
}

fn is_one_label(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_or_an_arn_names_its_partition() {
        for (hint, first_region) in [
            ("", "us-east-1"),
            ("af-south-1", "us-east-1"),
            ("arn:aws:iam::111111111111:role/cn-read", "us-east-1"),
            ("cn-northwest-1", "cn-north-1"),
            ("arn:aws-cn:iam::111111111111:role/read", "cn-north-1"),
            ("us-gov-east-1", "us-gov-west-1"),
            ("arn:aws-us-gov:iam::111111111111:role/read", "us-gov-west-1"),
            ("arn:aws-eusc:iam::111111111111:role/read", "eusc-de-east-1"),
            ("us-iso-west-1", "us-iso-east-1"),
            ("arn:aws-iso-b:iam::111111111111:role/read", "us-isob-east-1"),
        ] {
            assert_eq!(Partition::of(hint).first_region, first_region, "{hint}");
        }
    }

    #[test]
    fn a_bucket_is_at_the_host_of_its_partition() {
        for (bucket, region, fips, url) in [
            ("net", "eu-central-1", false, "s3.eu-central-1.amazonaws.com/net"),
            ("net", "cn-north-1", false, "s3.cn-north-1.amazonaws.com.cn/net"),
            ("net", "us-gov-east-1", false, "s3.us-gov-east-1.amazonaws.com/net"),
            ("net", "eusc-de-east-1", false, "s3.eusc-de-east-1.amazonaws.eu/net"),
            ("net", "us-iso-east-1", false, "s3.us-iso-east-1.c2s.ic.gov/net"),
            ("net", "us-isob-east-1", false, "s3.us-isob-east-1.sc2s.sgov.gov/net"),
            ("net", "eu-isoe-west-1", false, "s3.eu-isoe-west-1.cloud.adc-e.uk/net"),
            ("net", "us-isof-south-1", false, "s3.us-isof-south-1.csp.hci.ic.gov/net"),
            ("net", "us-east-2", true, "net.s3-fips.us-east-2.amazonaws.com"),
            ("net", "us-gov-west-1", true, "net.s3-fips.us-gov-west-1.amazonaws.com"),
            ("acme.net", "us-east-2", true, "s3-fips.us-east-2.amazonaws.com/acme.net"),
        ] {
            assert_eq!(bucket_url(bucket, region, fips), format!("https://{url}"));
        }
    }

    #[test]
    fn a_queue_is_read_in_the_region_of_its_url() {
        for (url, region) in [
            ("https://sqs.eu-west-1.amazonaws.com/1/q", Some("eu-west-1")),
            ("https://sqs.cn-north-1.amazonaws.com.cn/1/q", Some("cn-north-1")),
            ("https://sqs.eusc-de-east-1.amazonaws.eu/1/q", Some("eusc-de-east-1")),
            ("https://sqs-fips.us-east-2.amazonaws.com/1/q", Some("us-east-2")),
            ("https://eu-west-1.queue.amazonaws.com/1/q", Some("eu-west-1")),
            ("https://sqs.elsewhere/1/q", None),
            ("http://127.0.0.1:5000/1/q", None),
        ] {
            assert_eq!(queue_region(url), region, "{url}");
        }
    }
}
