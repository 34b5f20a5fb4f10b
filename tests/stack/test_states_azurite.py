"""Terraform's states in Azure Blob Storage, against Azurite."""

from emulators.azure import Azure
from harness import Subnetctl, table
from harness.azurite import Azurite
from harness.clouds import AzureCloud
from harness.states import resource, state


def test_states_and_workspaces_in_a_container(subnetctl: Subnetctl, azure: Azure, azurite: Azurite):
    subnetctl.env |= {
        "AZURE_STORAGE_ACCOUNT_NAME": azurite.account,
        "AZURE_STORAGE_ENDPOINT": azurite.blob_url,
        "AZURE_STORAGE_ACCOUNT_KEY": azurite.key,
    }
    cloud, container = AzureCloud(azure), azurite.container()
    url = f"az://{container.container_name}"
    names = ["net/main.tfstate", "net/main.tfstateenv:lab"]
    for number, name in enumerate(names):
        network = cloud.add_network(f"n{number}", f"10.{number}.0.0/16")
        container.upload_blob(name, state(resource("azurerm_virtual_network.main", network)))

    for location in (names[0], "net/"):
        subnetctl.scope(cloud.account(), table("[[terraform]]", state=f"{url}/{location}"))
        rows = subnetctl.json("inventory")["networks"]
        assert [row["managed_by"]["source"] for row in rows] == [f"{url}/{it}" for it in names]
    subnetctl("doctor")

    container.delete_container()
    [cause] = subnetctl.json("doctor", code=1)["causes"]
    assert cause["subjects"] == [f"state {url}/net/"]
    findings = subnetctl.json("check", code=2)["findings"]
    assert "state_unreadable" in [finding["rule"] for finding in findings]
