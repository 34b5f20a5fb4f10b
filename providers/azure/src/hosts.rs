//! Where each of Azure's clouds serves each API.

use subnetctl_core::AzureEnvironment;

pub fn resource_manager(cloud: AzureEnvironment) -> &'static str {
    match cloud {
        AzureEnvironment::Public => "https://management.azure.com",
        AzureEnvironment::UsGovernment => "https://management.usgovcloudapi.net",
        AzureEnvironment::China => "https://management.chinacloudapi.cn",
    }
}

/// A scope file that names a sovereign cloud outranks the environment's `authority_host`.
pub fn login(cloud: AzureEnvironment, authority_host: Option<&str>) -> &str {
    match cloud {
        AzureEnvironment::Public => authority_host.unwrap_or("https://login.microsoftonline.com"),
        AzureEnvironment::UsGovernment => "https://login.microsoftonline.us",
        AzureEnvironment::China => "https://login.chinacloudapi.cn",
    }
}

pub fn blob(cloud: AzureEnvironment, account: &str) -> String {
    format!("https://{account}.blob.{}", storage_domain(cloud))
}

/// A scope file gives a queue's whole URL, which can be that of another cloud than it signs in to.
pub fn is_foreign_queue(cloud: AzureEnvironment, host: &str) -> bool {
    host.split_once(".queue.")
        .is_some_and(|(_, domain)| domain.starts_with("core.") && domain != storage_domain(cloud))
}

fn storage_domain(cloud: AzureEnvironment) -> &'static str {
    match cloud {
        AzureEnvironment::Public => "core.windows.net",
        AzureEnvironment::UsGovernment => "core.usgovcloudapi.net",
        AzureEnvironment::China => "core.chinacloudapi.cn",
    }
}

#[cfg(test)]
mod tests {
    use subnetctl_core::AzureEnvironment::{China, Public, UsGovernment};

    use super::*;

    #[test]
    fn each_cloud_has_its_own_hosts() {
        let table = [
            (
                Public,
                "https://management.azure.com",
                "https://login.microsoftonline.com",
                "https://acme.blob.core.windows.net",
            ),
            (
                UsGovernment,
                "https://management.usgovcloudapi.net",
                "https://login.microsoftonline.us",
                "https://acme.blob.core.usgovcloudapi.net",
            ),
            (
                China,
                "https://management.chinacloudapi.cn",
                "https://login.chinacloudapi.cn",
                "https://acme.blob.core.chinacloudapi.cn",
            ),
        ];
        for (cloud, manager, authority, blobs) in table {
            assert_eq!(resource_manager(cloud), manager);
            assert_eq!(login(cloud, None), authority);
            assert_eq!(blob(cloud, "acme"), blobs);
        }
    }

    #[test]
    fn only_the_public_clouds_login_can_be_replaced() {
        let given = "https://login.example";
        assert_eq!(login(Public, Some(given)), given);
        assert_eq!(login(China, Some(given)), login(China, None));
    }

    #[test]
    fn a_queue_belongs_to_one_cloud() {
        let table = [
            (Public, "acme.queue.core.windows.net"),
            (UsGovernment, "acme.queue.core.usgovcloudapi.net"),
            (China, "acme.queue.core.chinacloudapi.cn"),
        ];
        for (cloud, _) in table {
            for (owner, host) in table {
                assert_eq!(is_foreign_queue(cloud, host), cloud != owner, "{cloud:?} {host}");
            }
            assert!(!is_foreign_queue(cloud, "127.0.0.1"));
        }
    }
}
