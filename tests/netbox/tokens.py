"""Run in NetBox's own shell: prints two tokens of an administrator, of which one only reads."""

from users.models import Token, User  # type: ignore[import-not-found]

user, _ = User.objects.get_or_create(username="subnetctl", defaults={"is_superuser": True})
for variable, writes in [("SUBNETCTL_NETBOX_TOKEN", True), ("NETBOX_READ_ONLY_TOKEN", False)]:
    token = Token(user=user, write_enabled=writes)
    token.save()
    print(f"export {variable}=nbt_{token.key}.{token.token}")
