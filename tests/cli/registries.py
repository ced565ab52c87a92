"""Package registries of the tests' own. Each offers greeting 1.0, which says hello."""
import base64
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

import servers
from harness import Skip, require
from packages import make_wheel

DEBIAN_MAVEN = Path("/usr/share/maven-repo")


class Downloads(servers.Files):
    def end_headers(self):
        # Public registries say this too, and pip caches nothing without it.
        self.send_header("Cache-Control", "max-age=86400")
        super().end_headers()


class Registry:
    def __init__(self, world, name="127.0.0.1", address="127.0.0.1"):
        self.world, self.top = world, world.outside / "registry"
        self.server = servers.Server(
            address, 0, lambda *request: Downloads(*request, directory=str(self.top))
        ).begin()
        self.host = f"{name}:{self.server.port}"
        self.url = f"http://{self.host}"

    def add(self, path, content):
        self.world.file(self.top / path, json.dumps(content) if type(content) is dict else content)

    def take_requests(self):
        """The paths that were asked for since the last call."""
        seen, self.server.seen = self.server.seen, []
        return [line.split()[1] for line, _ in seen]


def tarball(top, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(top, files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(f"{top}/{name}", content)
    return packed.getvalue()


def pip(world):
    registry = Registry(world)
    wheel = make_wheel(registry.top / "files")
    registry.add("simple/greeting/index.html", f'<a href="/files/{wheel.name}">{wheel.name}</a>')
    return registry


def npm(world):
    registry = Registry(world)
    manifest = {"name": "greeting", "version": "1.0.0"}
    packed = tarball(
        "package", {"package.json": json.dumps(manifest), "index.js": "console.log('hello')"}
    )
    dist = {
        "tarball": f"{registry.url}/files/greeting-1.0.0.tgz",
        "shasum": hashlib.sha1(packed).hexdigest(),
        "integrity": "sha512-" + base64.b64encode(hashlib.sha512(packed).digest()).decode(),
    }
    registry.add("files/greeting-1.0.0.tgz", packed)
    registry.add(
        "greeting",
        {
            "name": "greeting",
            "dist-tags": {"latest": "1.0.0"},
            "versions": {"1.0.0": {**manifest, "dist": dist}},
            "time": {"1.0.0": "2020-01-01T00:00:00.000Z"},
        },
    )
    return registry


def cargo(world):
    registry = Registry(world)
    crate = tarball(
        "greeting-1.0.0",
        {
            "Cargo.toml": '[package]\nname = "greeting"\nversion = "1.0.0"\n',
            "src/lib.rs": 'pub fn greet() { println!("hello"); }\n',
        },
    )
    checksum = hashlib.sha256(crate).hexdigest()
    registry.add("config.json", {"dl": f"{registry.url}/files"})
    registry.add("files/greeting/1.0.0/download", crate)
    registry.add(
        "gr/ee/greeting",
        {"name": "greeting", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum},
    )
    return registry


def go(world):
    registry = Registry(world)
    module = "example.test/greeting"
    files = {
        "go.mod": f"module {module}\n",
        "greeting.go": 'package greeting\nfunc Greet() { println("hello") }\n',
    }
    registry.add(f"{module}/@v/v1.0.0.info", {"Version": "v1.0.0"})
    registry.add(f"{module}/@v/v1.0.0.mod", files["go.mod"])
    registry.add(f"{module}/@v/v1.0.0.zip", zipped(f"{module}@v1.0.0", files))
    return registry


def maven_plugin_version(name):
    jars = DEBIAN_MAVEN.glob(f"org/apache/maven/plugins/{name}/*/*.jar")
    versions = [jar.parent.name for jar in jars if jar.parent.name[0].isdigit()]
    if not versions:
        raise Skip(f"Debian's {name} is not installed")
    return max(versions, key=lambda version: [int(part) for part in version.split(".")])


def maven(world):
    """Maven fetches its own plugins too, so this one also offers Debian's. It has a name, which
    Maven must look up, since it ignores the proxy variables."""
    require("javac")
    servers.enter_private_network(world, {"central.test": servers.PUBLIC_ADDRESS})
    registry = Registry(world, "central.test", servers.PUBLIC_ADDRESS)
    source = world.file(
        world.outside / "Greeting.java",
        "package greeting;\n"
        'public class Greeting { public static void greet() { System.out.println("hello"); } }\n',
    )
    world.host(["javac", source], check=True)
    compiled = {"Greeting.class": source.with_suffix(".class").read_bytes()}
    registry.add("example/greeting/1.0/greeting-1.0.jar", zipped("greeting", compiled))
    registry.add(
        "example/greeting/1.0/greeting-1.0.pom",
        "<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId>"
        "<artifactId>greeting</artifactId><version>1.0</version></project>",
    )
    for group in DEBIAN_MAVEN.iterdir():
        (registry.top / group.name).symlink_to(group)
    return registry
