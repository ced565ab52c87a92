"""--doctor, --dry-run, and the errors on hosts that forbid sandboxes."""
import errno
import json
import os
import shlex

from harness import Skip, contains, equal, omits, reports, require, test
from probes import memory_enforcer, refuse_call
from servers import enter_private_namespaces, mount


@test
def the_doctor_tries_everything_and_names_the_enforcer(w):
    findings = json.loads(w.output("--doctor", "--json"))
    reports(findings, ok=True, memory_enforcer=memory_enforcer())
    contains(
        [check["name"] for check in findings["checks"] if check["ok"]],
        "sandbox",
        "memory",
        "seccomp",
        "pty",
        "proxy",
    )
    contains(w.output("--doctor"), memory_enforcer())
    equal(w.leftovers(), [])


@test
def a_missing_bwrap_names_the_package(w):
    absent = {"SBXRUN_BWRAP": w.outside / "absent"}
    w.refuses(["true"], "bubblewrap package", env=absent)
    done = w.run("--doctor", "--json", env=absent)
    equal((done.returncode, json.loads(done.stdout)["ok"]), (1, False))


@test
def a_dry_run_quotes_hides_values_and_makes_nothing(w):
    scratch = w.root / "it's new"
    line = w.output(
        "--dry-run",
        "-s",
        scratch,
        "-e",
        f"A={w.token}",
        "-e",
        "B",
        "--result",
        w.outside / "r",
        "touch f",
        env={"B": w.token},
    )
    omits(line, w.token)
    words = shlex.split(line, comments=True)
    equal(
        (os.path.basename(words[0]), words.count(str(scratch)), line.count("\n")), ("bwrap", 2, 1)
    )
    equal((scratch.exists(), w.leftovers(), os.listdir(w.outside)), (False, [], []))


@test
def inside_a_sandbox_the_cure_is_permit(w):
    result = json.loads(w.run("sbxrun -j 'echo ran'").stdout)
    reports(result, status="error", stdout="")
    contains(result["error"], "user namespaces", "--permit userns,mounts")


@test
def a_limit_of_zero_names_the_sysctl(w):
    require("unshare")
    # The limit that is set is that of the fresh namespace alone.
    forbid = "echo 0 >/proc/sys/user/max_user_namespaces"
    if w.host(["unshare", "-Ur", "sh", "-c", forbid]).returncode:
        raise Skip("this process may not make a user namespace and limit it")
    done = w.host(["unshare", "-Ur", "sh", "-c", f"{forbid} && sbxrun 'echo ran'"])
    equal((done.returncode, done.stdout), (125, b""))
    contains(done.stderr, b"sysctl -w user.max_user_namespaces")


@test
def a_masked_proc_is_named(w):
    enter_private_namespaces(0)
    mount("/dev/null", "/proc/cpuinfo")
    w.refuses(["true"], "/proc", "systempaths=unconfined")


@test
def a_low_limit_on_processes_is_named(w):
    if os.getuid() == 0:
        raise Skip("the limit does not bind root")
    contains(w.host("ulimit -u 1; exec sbxrun true").stderr, b"raise ulimit -u")


@test
def a_bwrap_that_needs_a_filtered_openat2_is_explained(w):
    refuse_call("openat2", errno.ENOSYS)
    if w.host("bwrap --unshare-user --ro-bind / / true").returncode == 0:
        raise Skip("this bwrap does without it")
    w.refuses(["true"], "RestrictSUIDSGID=", "DynamicUser=")


@test
def permit_sockets_lifts_the_filter_on_families(w):
    program = w.python(
        "import socket\n"
        "for family, kind in (40, 1), (38, 5):\n"
        "    try: socket.socket(family, kind).close(), print(0)\n"
        "    except OSError as error: print(error.errno)"
    )
    equal(w.output(program), f"{errno.EPERM}\n{errno.EAFNOSUPPORT}\n")
    equal(w.output("--permit", "sockets", program), w.host(program).stdout.decode())
