"""In a default container, each error's cure is followed, and works."""
import json
import re
import shlex

import booted  # noqa: F401
from harness import contains, omits, patience, reports, require, test, wait_for
from manuals import recipe

UNMASKED = ("--security-opt", "unmask=/proc/*", "--security-opt", "apparmor=unconfined")
JOB = ["/opt/bin/sbxrun", "-j", "-m", "256M", "echo ran >/var/tmp/f; cat /var/tmp/f"]


def result_of(w, *words):
    done = w.host([*words, *JOB], env={"TMPDIR": None})
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def in_container(w, *options):
    """The main job, in a container whose root is this machine's."""
    w.host("mountpoint -q /mnt || mount --bind --make-private / /mnt", check=True)
    return result_of(w, "podman", "run", "--rm", "--network=none", *options, "--rootfs", "/mnt")


def cure_in(result, pattern):
    reports(result, status="error")
    return shlex.split(re.search(pattern, result["error"])[0])


@test
def the_cure_for_a_default_container_works(w):
    for user in ("0", "65534"):
        cure = cure_in(in_container(w, "--user", user), r"(--security-opt \S+ ?)+")
        reports(in_container(w, "--user", user, *cure), exit_code=0, stdout="ran\n")
        contains(recipe("containers").split("docker")[0], *cure)


@test
def the_cure_for_a_root_without_setfcap_works(w):
    options = (*UNMASKED, "--cap-drop", "ALL")
    result = in_container(w, *options)
    reports(in_container(w, *options, *cure_in(result, r"--cap-add \w+")), exit_code=0)
    reports(in_container(w, *options, "--user", "65534"), exit_code=0)


@test
def a_read_only_root_needs_only_a_tmp(w):
    options = ("--read-only", "--read-only-tmpfs=false", "--tmpfs", "/tmp")
    reports(in_container(w, *UNMASKED, *options), exit_code=0, stdout="ran\n")


@test
def a_pod_is_told_its_own_fields(w):
    error = in_container(w, "--env", "KUBERNETES_SERVICE_HOST=pod.invalid")["error"]
    contains(error, "procMount: Unmasked", "hostUsers: false")
    omits(error, "--security-opt")


@test
def the_cure_for_docker_works(w):
    require("dockerd")
    w.host("systemctl mask --now docker.service docker.socket", check=True)
    w.start("--iptables=false", "--ip6tables=false", "--bridge=none", program="dockerd",
            stderr=-3, env={"TMPDIR": None})
    wait_for(lambda: w.host("docker info").returncode == 0, "dockerd", patience(10))
    w.host("tar -cC / bin lib lib64 etc/passwd --no-recursion tmp var/tmp | docker import - app",
           check=True)
    docker = ["docker", "run", "--rm", "--network=none", "-v", "/usr:/usr:ro", "-v", "/opt:/opt:ro"]
    cure = cure_in(result_of(w, *docker, "app"), r"(--security-opt \S+ ?)+")
    reports(result_of(w, *docker, *cure, "app"), exit_code=0, stdout="ran\n")
    contains(recipe("containers"), *cure)
