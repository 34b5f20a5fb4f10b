"""What S3 demands of a write, by a bucket's settings."""

import base64
import hashlib

from emulators.aws import wire
from emulators.messages import Call


class S3:
    def __init__(self) -> None:
        self.object_lock = False
        """Buckets have a default retention period, so that a write needs a checksum."""
        self.required_kms_key: str | None = None
        """Bucket policies deny a write that does not name this key."""

    def check_write(self, call: Call) -> None:
        checksum = call.headers.get("x-amz-checksum-sha256")
        if checksum and base64.b64decode(checksum) != hashlib.sha256(call.body).digest():
            message = "The SHA256 you specified did not match the calculated checksum."
            raise wire.error(call, 400, "BadDigest", message)

        names = [name.lower() for name in call.headers]
        if self.object_lock and not any(
            name.startswith(("content-md5", "x-amz-checksum-")) for name in names
        ):
            message = (
                "Content-MD5 OR x-amz-checksum- HTTP header is required for Put Object requests "
                "with Object Lock parameters"
            )
            raise wire.error(call, 400, "InvalidRequest", message)

        encryption = call.headers.get("x-amz-server-side-encryption")
        key = call.headers.get("x-amz-server-side-encryption-aws-kms-key-id")
        if self.required_kms_key and (encryption, key) != ("aws:kms", self.required_kms_key):
            raise wire.denied(call, "with an explicit deny in a resource-based policy")
