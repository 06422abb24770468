"""The proxy's throwaway certificate. A browser trusts it only if it is told the key's hash."""

import base64
import hashlib
import ssl
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta


@dataclass(frozen=True, slots=True)
class Certificate:
    context: ssl.SSLContext
    key_hash: str

    @property
    def browser_flag(self) -> str:
        """Makes Chromium accept this key for every host."""
        return f"--ignore-certificate-errors-spki-list={self.key_hash}"


def make_certificate() -> Certificate:
    """A new key, which is kept only in memory."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "scrapy-archiver")])
    now = datetime.now(UTC)
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + timedelta(days=365),
    ).sign(key, hashes.SHA256())

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    with tempfile.NamedTemporaryFile() as file:  # ssl reads keys only from files
        pem = forms.Encoding.PEM
        file.write(key.private_bytes(pem, forms.PrivateFormat.PKCS8, forms.NoEncryption()))
        file.write(certificate.public_bytes(pem))
        file.flush()
        context.load_cert_chain(file.name)
    public = key.public_key().public_bytes(
        forms.Encoding.DER, forms.PublicFormat.SubjectPublicKeyInfo
    )
    return Certificate(context, base64.b64encode(hashlib.sha256(public).digest()).decode())
