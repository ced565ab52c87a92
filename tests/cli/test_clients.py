"""Real clients work through the proxy unchanged, over HTTP and over TLS."""
import io
import json
import tarfile

import servers
from harness import PYTHON, Skip, contains, patience, require, test
from packages import make_wheel


def fetches(w, command, wanted):
    """The command gets the site as $URL, and its certificate as $CA."""
    servers.enter_private_network(w, {"site.test": servers.PUBLIC_ADDRESS})
    certificate = servers.certificate(w, "site.test")
    for scheme, port in (("http", 80), ("https", 443)):
        server = servers.web(
            w.outside, servers.PUBLIC_ADDRESS, port, certificate if port == 443 else None
        )
        yield (url := f"{scheme}://site.test")
        contains(
            w.output(
                "--allow-host",
                "site.test",
                "-t",
                patience(100),
                "-C",
                "/var/tmp",
                "-e",
                f"URL={url}",
                "-e",
                f"CA={certificate}",
                command,
            ),
            wanted,
        )
        assert server.seen


@test
def curl_fetches(w):
    require("curl")
    w.file(w.outside / "page", "served")
    list(fetches(w, "curl -fsS --cacert $CA $URL/page $URL/page", "servedserved"))


@test(heavy=True)
def wget_fetches(w):
    require("wget")
    w.file(w.outside / "page", "served")
    list(fetches(w, "wget -qO- --ca-certificate=$CA $URL/page $URL/page", "servedserved"))


@test(heavy=True)
def git_clones(w):
    require("git")
    w.file(w.cwd / "page", "served")
    w.host(
        "git init -q && git add . && "
        "git -c user.name=t -c user.email=t@test.invalid commit -qm x && "
        f"git clone -q --bare . {w.outside}/r.git"
        f" && git -C {w.outside}/r.git update-server-info",
        check=True,
    )
    list(fetches(w, "git -c http.sslCAInfo=$CA clone -q $URL/r.git && cat r/page", "served"))


@test(heavy=True)
def pip_installs(w):
    if w.host([PYTHON, "-m", "pip", "-V"]).returncode:
        raise Skip("pip is not installed")
    make_wheel(w.outside / "simple/greeting")
    options = (
        "--isolated -q --disable-pip-version-check --cert $CA $([[ $URL = http:* ]] && "
        "echo --trusted-host site.test)"
    )
    list(
        fetches(
            w,
            f"{PYTHON} -m pip install {options} -i $URL/simple -t . greeting && "
            f"{PYTHON} -c 'import greeting'",
            "hello",
        )
    )


@test(heavy=True)
def npm_installs(w):
    require("npm")
    with tarfile.open(w.outside / "greeting.tgz", "w:gz") as archive:
        for name, text in (
            ("package.json", b'{"name": "greeting", "version": "1.0.0"}'),
            ("index.js", b"console.log('hello')"),
        ):
            entry = tarfile.TarInfo("package/" + name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text))
    for url in fetches(
        w,
        "npm install --silent --no-audit --cafile $CA --registry $URL greeting && "
        "node -r greeting -e 0",
        "hello",
    ):
        release = {
            "name": "greeting",
            "version": "1.0.0",
            "dist": {"tarball": f"{url}/greeting.tgz"},
        }
        w.file(
            w.outside / "greeting",
            json.dumps(
                {
                    "name": "greeting",
                    "dist-tags": {"latest": "1.0.0"},
                    "versions": {"1.0.0": release},
                }
            ),
        )
