"""Tiny packages for the tests to install."""
import zipfile


def make_wheel(directory):
    """Importing its module, greeting, prints hello."""
    files = {
        "greeting.py": "print('hello')\n",
        "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
        "greeting-1.0.dist-info/WHEEL": (
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        ),
        "greeting-1.0.dist-info/RECORD": "",
    }
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / "greeting-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return path


def make_deb(world):
    """Its program, sbxrun-greeting, prints what its configuration file holds: hello."""
    tree = world.outside / "tree"
    world.file(
        tree / "DEBIAN/control",
        "Package: sbxrun-greeting\nVersion: 1\nArchitecture: all\nMaintainer: the tests\n"
        "Description: a test\n",
    )
    world.file(tree / "usr/bin/sbxrun-greeting", "#!/bin/sh\ncat /etc/sbxrun-greeting\n", 0o755)
    world.file(tree / "etc/sbxrun-greeting", "hello\n")
    world.host(
        ["dpkg-deb", "--root-owner-group", "-b", tree, world.outside / "greeting.deb"], check=True
    )
    return world.outside / "greeting.deb"
