from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError

from rayvitals.serving import pki

START = datetime(2026, 1, 1, tzinfo=UTC)
HOSTS = ["controller.test", "127.0.0.1"]
FIRST = pki.renewed({}, HOSTS, START)


def verify(files, pinned, now, host="controller.test"):
    trusted = Store([x509.load_pem_x509_certificate(pinned[pki.CA_CERT])])
    verifier = PolicyBuilder().store(trusted).time(now).build_server_verifier(x509.DNSName(host))
    return verifier.verify(x509.load_pem_x509_certificate(files[pki.CERT]), [])


def changed(files):
    return {name for name in FIRST if files[name] != FIRST[name]}


def test_the_server_certificate_is_kept_until_a_third_of_its_life_is_left():
    assert pki.renewed(FIRST, HOSTS, START + timedelta(days=59)) == FIRST
    assert changed(pki.renewed(FIRST, HOSTS, START + timedelta(days=61))) == {pki.CERT, pki.KEY}


def test_a_pod_that_pinned_the_old_authority_still_trusts_the_renewed_one():
    later = START + timedelta(days=2500)
    files = pki.renewed(FIRST, HOSTS, later)
    assert changed(files) == {pki.CA_CERT, pki.CERT, pki.KEY}
    assert verify(files, pinned=FIRST, now=later)
    assert pki.authority_id(files[pki.CA_CERT]) == pki.authority_id(FIRST[pki.CA_CERT])


@pytest.mark.parametrize("damage", [{pki.CERT: b"junk"}, {pki.KEY: FIRST[pki.CA_KEY]}])
def test_a_damaged_server_certificate_is_replaced_under_the_same_authority(damage):
    assert verify(pki.renewed(FIRST | damage, HOSTS, START), pinned=FIRST, now=START)


def test_a_new_name_is_added():
    assert verify(pki.renewed(FIRST, [*HOSTS, "new.test"], START), FIRST, START, host="new.test")


def test_a_lost_authority_key_means_a_new_authority():
    files = pki.renewed(FIRST | {pki.CA_KEY: b""}, HOSTS, START)
    assert verify(files, pinned=files, now=START)
    with pytest.raises(VerificationError):
        verify(files, pinned=FIRST, now=START)
