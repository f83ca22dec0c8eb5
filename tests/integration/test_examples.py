"""The rendering example, and shipping it."""

from harness import BUILD, ROOT, microcuda, run


def test_the_shipped_folder_runs_anywhere_and_only_as_signed(tmp_path):
    microcuda("pack", "keygen", cwd=tmp_path)
    run(ROOT / "examples/ship", "made", "microcuda.key", "microcuda.pub", cwd=tmp_path, env={"BUILD": BUILD})
    folder = (tmp_path / "made").rename(tmp_path / "My Application")
    assert sum(file.stat().st_size for file in folder.rglob("*") if file.name != "render") < 5_000_000
    assert (folder / "licences/notices/libsodium").exists()

    # The dynamic loader lists what it maps.
    shipped = run("env", "-i", "LD_DEBUG=files", folder / "render", tmp_path / "shipped.png", 90, 50, cwd="/")
    assert f"{folder}/libcuda.so.1" in shipped.stderr and "LLVM" not in shipped.stderr
    microcuda("run", "--", BUILD / "examples/render", tmp_path / "compiled.png", 90, 50)
    picture = (tmp_path / "shipped.png").read_bytes()
    assert picture == (tmp_path / "compiled.png").read_bytes() and len(picture) > 5000

    (folder / "microcuda-pack/microcuda-pack.txt.minisig").unlink()
    refused = run(folder / "render", tmp_path / "refused.png", check=False)
    assert refused.returncode == 1 and "requires a signature" in refused.stderr
