"""Keys and signatures, ours and the minisign tool's."""

import shutil

import pytest
from harness import LIBRARY, microcuda, run
from packing import INVALID_IMAGE, MANIFEST, NOT_FOUND, SIGNATURE, build, client, inspect, write_ptx


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, with fill.ptx, its unsigned pack, and microcuda.key and microcuda.pub."""
    monkeypatch.chdir(tmp_path)
    build("pack", write_ptx(tmp_path / "fill.ptx"))
    microcuda("pack", "keygen")
    return tmp_path


def load(key="microcuda.pub"):
    return client("fill.ptx", pack="pack", public_key=key)


def test_only_the_keys_signature_is_accepted(folder):
    load().assert_refused(INVALID_IMAGE, "requires a signature")
    microcuda("pack", "sign", "pack", "--key", "microcuda.key")
    load().assert_filled()
    assert inspect("pack")["signer"] in (folder / "microcuda.pub").read_text()

    microcuda("pack", "keygen", "--key", "other.key")
    load("other.pub").assert_refused(INVALID_IMAGE, "not by the required key")
    load("absent.pub").assert_refused(INVALID_IMAGE, "absent.pub")
    load("microcuda.key").assert_refused(INVALID_IMAGE, "not a public key")
    assert microcuda("pack", "verify", "pack", "--key", "other.pub", check=False).returncode == 1


def test_a_rebuilt_pack_cannot_keep_its_signature(folder):
    microcuda("pack", "sign", "pack", "--key", "microcuda.key")
    signature = (folder / "pack" / SIGNATURE).read_bytes()
    build("pack", "fill.ptx")
    load().assert_filled()

    assert "sign it again" in build("pack", write_ptx(folder / "fill.ptx", 7)).stderr
    (folder / "pack" / SIGNATURE).write_bytes(signature)
    load().assert_refused(INVALID_IMAGE, "does not match the manifest")


def test_a_key_rules_out_the_jit(folder):
    client("fill.ptx", public_key="microcuda.pub").assert_refused(NOT_FOUND, "requires a signed pack")


def test_the_environment_cannot_lift_a_shipped_key(folder):
    library = shutil.copy(LIBRARY, folder)
    microcuda("pack", "keygen", "--key", "other.key")
    microcuda("pack", "sign", "pack", "--key", "other.key")
    outcome = client("fill.ptx", library=library, pack="pack", public_key="other.pub")
    outcome.assert_refused(INVALID_IMAGE, "not by the required key")
    microcuda("pack", "sign", "pack", "--key", "microcuda.key")
    client("fill.ptx", library=library, pack="pack").assert_filled()


def test_keys_are_private_and_never_overwritten(folder):
    key = folder / "microcuda.key"
    before = key.read_bytes()
    assert key.stat().st_mode & 0o777 == 0o600
    assert microcuda("pack", "keygen", check=False).returncode == 1 and key.read_bytes() == before


def test_minisign_accepts_our_signatures_and_keys(folder):
    microcuda("pack", "sign", "pack", "--key", "microcuda.key")
    run("minisign", "-V", "-H", "-p", "microcuda.pub", "-m", f"pack/{MANIFEST}")
    for form in ([], ["-l"]):  # the current form, and the one without a pre-hash
        run("minisign", "-S", *form, "-s", "microcuda.key", "-m", f"pack/{MANIFEST}")
        load().assert_filled()


def test_we_accept_minisigns_keys(folder):
    run("minisign", "-G", "-W", "-s", "theirs.key", "-p", "theirs.pub")
    microcuda("pack", "sign", "pack", "--key", "theirs.key")
    public = folder / "theirs.pub"
    public.write_bytes(b"\xef\xbb\xbf\n" + public.read_bytes().replace(b"\n", b" \r\n"))
    load(public).assert_filled()


@pytest.mark.full
def test_keys_with_passwords_work_both_ways(folder):
    run("minisign", "-G", "-s", "theirs.key", "-p", "theirs.pub", input="open sesame\nopen sesame\n")
    wrong = microcuda("pack", "sign", "pack", "--key", "theirs.key", input="open barley\n", check=False)
    assert "password is wrong" in wrong.stderr
    microcuda("pack", "sign", "pack", "--key", "theirs.key", input="open sesame\n")
    load("theirs.pub").assert_filled()

    microcuda("pack", "keygen", "--key", "ours.key", "--encrypt", input="open sesame\n")
    run("minisign", "-S", "-s", "ours.key", "-m", f"pack/{MANIFEST}", input="open sesame\n")
    load("ours.pub").assert_filled()
