"""Certificates that trustme cannot make: with the URL of their issuer, with any names, or with faults."""

import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Issued:
    """With `names` it is a server's, and else an authority's. With no `issuer` it signs itself."""

    def __init__(self, title, issuer=None, *urls, names=(), days=1, is_authority=None, issuer_title=None):
        self.title = title
        self.key = ec.generate_private_key(ec.SECP256R1())
        issuer = issuer or self
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            x509.Name.from_rfc4514_string(f"CN={issuer_title or issuer.title}"),
            x509.Name.from_rfc4514_string(f"CN={title}"),
            self.key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=9),
            now + timedelta(days=days),
        )
        is_authority = not names if is_authority is None else is_authority
        builder = builder.add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        if names:
            builder = builder.add_extension(x509.SubjectAlternativeName(map(x509.DNSName, names)), critical=False)
        if urls:
            method = x509.AuthorityInformationAccessOID.CA_ISSUERS
            places = [x509.AccessDescription(method, x509.UniformResourceIdentifier(url)) for url in urls]
            builder = builder.add_extension(x509.AuthorityInformationAccess(places), critical=False)
        self.certificate = builder.sign(issuer.key, hashes.SHA256())
        self.der = self.certificate.public_bytes(Encoding.DER)
        self.pem = self.certificate.public_bytes(Encoding.PEM)

    def server(self, folder, *also_sent, context=None):
        key = self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (folder / "server.pem").write_bytes(b"".join([key, self.pem, *(each.pem for each in also_sent)]))
        context = context or ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "server.pem")
        return context
