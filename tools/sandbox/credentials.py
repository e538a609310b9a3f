"""The certificates, tokens and kubeconfigs of one throwaway cluster."""

import base64
import datetime
import ipaddress
import json
import secrets

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

# Each has its own name so that the audit log tells them apart.
USERS = ("admin", "kuberay", "kubernetes")
CONTEXT = "sandbox"
_AUTHORITY = "sandbox-ca"


def kubeconfig_path(workdir, user):
    return workdir / f"{user}.kubeconfig"


def write_credentials(workdir, server, addresses):
    """Write ca.crt, server.crt, server.key, signing.key, tokens.csv and a kubeconfig for each user."""
    authority_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    authority = _certificate(_AUTHORITY, authority_key, authority_key, _authority_extensions())
    names = [x509.DNSName("kubernetes.default.svc")]
    names += [x509.IPAddress(ipaddress.ip_address(address)) for address in addresses]
    tokens = {user: secrets.token_hex(16) for user in USERS}

    (workdir / "ca.crt").write_bytes(authority)
    (workdir / "server.crt").write_bytes(
        _certificate("kubernetes", server_key, authority_key, [(x509.SubjectAlternativeName(names), False)])
    )
    (workdir / "server.key").write_bytes(_pem(server_key))
    # RSA, so that service-account tokens are RS256, as on most real clusters.
    (workdir / "signing.key").write_bytes(_pem(rsa.generate_private_key(65537, 2048)))
    (workdir / "tokens.csv").write_text(
        "".join(f"{token},{user},{user},system:masters\n" for user, token in tokens.items())
    )
    for user, token in tokens.items():
        path = kubeconfig_path(workdir, user)
        path.touch(mode=0o600)
        path.write_text(json.dumps(_kubeconfig(server, authority, user, token)))


def _authority_extensions():
    unused = "content_commitment key_encipherment data_encipherment key_agreement encipher_only decipher_only"
    usage = x509.KeyUsage(
        digital_signature=True, key_cert_sign=True, crl_sign=True, **dict.fromkeys(unused.split(), False)
    )
    return [(x509.BasicConstraints(ca=True, path_length=None), True), (usage, True)]


def _certificate(subject, key, authority_key, extensions):
    now = datetime.datetime.now(datetime.UTC)
    builder = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={subject}"))
        .issuer_name(x509.Name.from_rfc4514_string(f"CN={_AUTHORITY}"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=365))
        # Python 3.13 refuses a chain without key identifiers.
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), False)
    )
    for extension, critical in extensions:
        builder = builder.add_extension(extension, critical)
    return builder.sign(authority_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _pem(key):
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _kubeconfig(server, authority, user, token):
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(authority).decode()}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": CONTEXT, "cluster": cluster}],
        "users": [{"name": user, "user": {"token": token}}],
        "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": user}}],
        "current-context": CONTEXT,
    }
