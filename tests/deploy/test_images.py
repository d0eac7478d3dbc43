"""What the sidecar's image holds. The folder `kubelet` runs it."""

import pytest

# The first to run builds the images.
pytestmark = [pytest.mark.timeout(900), pytest.mark.xdist_group("images")]


def test_the_image_is_small_and_has_no_shell(images):
    image = images["localhost/sidelock:local"]
    size = sum(path.lstat().st_size for path in image.root.rglob("*"))
    print(f"the image unpacks to {size / 1e6:.1f} MB")
    assert size < 25e6
    assert image.config["User"] == "65532:65532"
    assert sorted(path.name for path in image.root.glob("**/*bin/*")) == ["sidelock", "sidelockd"]
    certificates = (image.root / "etc/ssl/certs/ca-certificates.crt").read_text()
    assert certificates.count("BEGIN CERTIFICATE") > 100


def test_the_installed_command_needs_nothing_from_an_image(world, images):
    program = images["localhost/sidelock:local"].root / "usr/bin/sidelock"
    empty = world.folder / "empty"
    assert world.run(program, "install", empty).returncode == 0
    assert world.run("chroot", empty, "/sidelock", "--version").stdout.startswith("sidelock ")
