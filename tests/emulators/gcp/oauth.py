"""Where tokens come from: OAuth, workload identity federation and impersonation."""

import base64
import json
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from emulators.gcp import wire
from emulators.messages import Call, Json, Refusal, Reply, timestamp
from emulators.rest import RestEmulator

FEDERATED = "principal://iam.googleapis.com/federated"
"""The identity behind a token that came from an exchange. It has no e-mail address."""

CLOUD_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
EMAIL_SCOPE = "https://www.googleapis.com/auth/userinfo.email"
IAM_SCOPE = "https://www.googleapis.com/auth/iam"
SHEETS_SCOPE = "https://www.googleapis.com/auth/spreadsheets"

_ACCEPTED_SCOPES = {"sheets": {SHEETS_SCOPE}, "iamcredentials": {CLOUD_SCOPE, IAM_SCOPE}}
_HOUR = 3600


class OAuth:
    """Signatures and secrets are not checked: a grant only has to be well formed."""

    def __init__(self, api: RestEmulator) -> None:
        self.login_scopes = {"openid", CLOUD_SCOPE, EMAIL_SCOPE}
        """What the user consented to; at first, what gcloud asks for by default."""
        self.scopes: dict[str, set[str]] = {}
        """By token. One that is not here has every scope."""
        self._api = api
        api.route("oauth2.token", "POST /token", self._grant, public=True)
        api.route("oauth2.tokeninfo", "POST /tokeninfo", self._describe, public=True)
        api.route("sts.token", "POST /v1/token", self._exchange, public=True)
        api.route(
            "iamcredentials.generateAccessToken",
            "POST /v1/projects/-/serviceAccounts/{email}:generateAccessToken",
            self._impersonate,
        )

    def check_scope(self, call: Call) -> None:
        api = call.operation.partition(".")[0]
        accepted = _ACCEPTED_SCOPES.get(api, {CLOUD_SCOPE})
        if not accepted & self.scopes.get(call.token or "", accepted):
            raise wire.error("PERMISSION_DENIED", "Request had insufficient authentication scopes.")

    def _grant(self, call: Call) -> Json:
        request = _fields(call)
        match request.get("grant_type"):
            case "refresh_token":
                scopes = set(request.get("scope", "").split()) or self.login_scopes
                if not scopes <= self.login_scopes:
                    raise _error("invalid_scope", "Bad Request")
                return self._bearer(self._api.CALLER, scopes)
            case "urn:ietf:params:oauth:grant-type:jwt-bearer":
                payload = request["assertion"].split(".")[1]
                claims = json.loads(base64.urlsafe_b64decode(payload + "=="))
                return self._bearer(claims["iss"], claims.get("scope", "").split())
        raise _error("unsupported_grant_type", "Invalid grant_type")

    def _exchange(self, call: Call) -> Json:
        request = _fields(call)
        if not (request.get("subject_token") or request.get("subjectToken")):
            raise _error("invalid_request", "subject_token must be nonempty.")
        kind = "urn:ietf:params:oauth:token-type:access_token"
        scopes = request.get("scope", "").split()
        return self._bearer(FEDERATED, scopes) | {"issued_token_type": kind}

    def _impersonate(self, call: Call) -> Json:
        if not call.json.get("scope"):
            raise wire.error("INVALID_ARGUMENT", "Scope required.")
        seconds = float(call.json.get("lifetime", f"{_HOUR}s").removesuffix("s"))
        expires = datetime.now(UTC) + timedelta(seconds=seconds)
        return {
            "accessToken": self._issue(call.params["email"], call.json["scope"]),
            "expireTime": timestamp(expires)[:19] + "Z",
        }

    def _describe(self, call: Call) -> Json:
        token = call.form.get("access_token", "")
        if not (identity := self._api.tokens.get(token)):
            raise _error("invalid_token", "Invalid Value")
        scopes = self.scopes.get(token, {CLOUD_SCOPE, EMAIL_SCOPE})
        about = {"scope": " ".join(sorted(scopes)), "expires_in": f"{_HOUR}"}
        has_email = identity != FEDERATED and EMAIL_SCOPE in scopes
        return about | ({"email": identity} if has_email else {})

    def _bearer(self, identity: str, scopes: Iterable[str]) -> Json:
        token = self._issue(identity, scopes)
        return {"access_token": token, "token_type": "Bearer", "expires_in": _HOUR}

    def _issue(self, identity: str, scopes: Iterable[str]) -> str:
        token = f"issued-token-{secrets.token_hex(8)}"
        self._api.tokens[token] = identity
        self.scopes[token] = set(scopes)
        return token


def _fields(call: Call) -> Json:
    return dict(call.json if call.body.startswith(b"{") else call.form)


def _error(code: str, description: str) -> Refusal:
    return Refusal(Reply.json({"error": code, "error_description": description}, 400))
