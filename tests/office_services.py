"""Google's and Microsoft's sign-in services, on loopback, as their documentation describes them."""

import base64
import hashlib
import json
import ssl
import subprocess
import time

from tests.web_service import Answer, WebService


def encoded(data):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Authority(WebService):
    """Both libraries insist on HTTPS. The tokens are access-1, access-2 and so on."""

    def __init__(self, folder):
        self.certificate, key = folder / "certificate.pem", folder / "key.pem"
        subprocess.run(
            [
                *(
                    "openssl",
                    "req",
                    "-x509",
                    "-newkey",
                    "ec",
                    "-pkeyopt",
                    "ec_paramgen_curve:P-256",
                ),
                *("-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"),
                *("-keyout", key, "-out", self.certificate),
            ],
            check=True,
            capture_output=True,
        )
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate, key)
        super().__init__(tls)
        self.issued, self.is_revoked, self.asked = 0, False, {}
        base = f"{self.url}/common/oauth2/v2.0"
        endpoints = {
            "authorization": "authorize",
            "token": "token",
            "device_authorization": "devicecode",
        }
        discovery = {f"{name}_endpoint": f"{base}/{path}" for name, path in endpoints.items()}
        self.on("GET .*/openid-configuration", discovery | {"issuer": f"{self.url}/common/v2.0"})
        code = {"user_code": "ABCD-1234", "device_code": "device", "interval": 0, "expires_in": 900}
        self.on("POST .*/devicecode", code | {"verification_uri": f"{self.url}/devicelogin"})
        self.on("POST .*/token", self.token)

    def token(self, request):
        form = request.form
        proof = encoded(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
        is_right = {
            "authorization_code": form.get("code") == "good"
            and proof == self.asked.get("code_challenge"),
            "refresh_token": form.get("refresh_token") == "refresh-12345678",
        }.get(form["grant_type"], form.get("device_code") == "device")
        if self.is_revoked or not is_right:
            return Answer({"error": "invalid_grant", "error_description": "Expired"}, 400)
        self.issued += 1
        now = int(time.time())
        claims = {"iss": f"{self.url}/common/v2.0", "aud": "client", "sub": "u", "iat": now}
        claims |= {"exp": now + 3600, "preferred_username": "ann", "nonce": self.asked.get("nonce")}
        answer = {"access_token": f"access-{self.issued}", "refresh_token": "refresh-12345678"}
        answer |= {"expires_in": 3600, "token_type": "Bearer"}
        if request.path == "/token":  # Google's, where the user has allowed only one scope
            return answer | {"scope": "https://www.googleapis.com/auth/gmail.modify"}
        account = {"uid": "u", "utid": "t"}
        return answer | {"id_token": f"e30.{encoded(claims)}.", "client_info": encoded(account)}
