"""NetBox, and its fork Nautobot."""

from emulators.netbox.api import CURRENT, OLDER, Grant, NetBox
from emulators.netbox.nautobot import Nautobot

__all__ = ["CURRENT", "OLDER", "Grant", "Nautobot", "NetBox"]
