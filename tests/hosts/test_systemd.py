"""Under systemd: a login, cron and units. Where an error gives a cure, the cure is followed."""
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import booted  # noqa: F401
from harness import Skip, contains, equal, omits, patience, reports, test, wait_for
from manuals import recipe

HOME = Path("/home/tester")
SBXRUN = "/usr/local/bin/sbxrun"
MAIN_JOB = (SBXRUN, "-j", "-t", "5m", "-m", "64M")
HOG = "head -c 200M /dev/zero | tail -c 200M >/dev/null"


def prepare(w):
    shutil.copy(w.binary, SBXRUN)


def logged_in(w, script):
    prepare(w)
    done = w.host(["runuser", "-l", "tester", "-c", script])
    return (done.stdout + done.stderr).decode()


def unit(settings, *command):
    options = [f"--property={setting}" for setting in settings]
    return ["systemd-run", "--quiet", "--collect", *options, *command]


def in_unit(w, settings, *command):
    prepare(w)
    done = w.host(unit(settings, "--pipe", "--wait", *command))
    assert done.stdout, f"{settings}: {done.returncode} {done.stderr}"
    return [json.loads(line) for line in done.stdout.splitlines()]


def may_mount_proc(w, setting):
    bwrap = shlex.split("bwrap --unshare-all --ro-bind / / --proc /proc true")
    return w.host(unit(["User=daemon", setting], "--wait", *bwrap)).returncode == 0


def users_file(w, name, text):
    w.file(HOME / name, text, 0o755)
    w.host(["chown", "-R", "tester:", HOME], check=True)


@test
def the_advice_for_a_login_gives_an_exact_cap_and_is_then_not_repeated(w):
    ask = "sbxrun -j -m 64M --memory-enforcer cgroup true"
    shell = re.search(r"systemd-run .* bash", json.loads(logged_in(w, ask))["error"])[0]
    said = logged_in(w, f"echo {shlex.quote(ask + '; sbxrun --doctor')} | {shell} 2>/dev/null")
    reports(json.loads(said.splitlines()[0]), exit_code=0, memory_enforcer="cgroup2")
    omits(said, "systemd-run")


@test
def the_manuals_crontab_works_and_cron_gets_no_useless_advice(w):
    prepare(w)
    users_file(w, "bin/sync", "#!/bin/sh\necho synced\n")
    table = recipe("crontab").replace("*/10", "*")
    table += "* * * * * sbxrun -m 64M --memory-enforcer cgroup true 2>~/advice\n"
    w.host(["crontab", "-u", "tester", "-"], input=table.encode(), check=True)
    w.callback(w.host, "crontab -u tester -r")
    w.host("date -s \"$(date +%H:%M:55)\"; systemctl restart cron", check=True)
    log, advice = HOME / "sync.jsonl", HOME / "advice"
    wait_for(lambda: all(f.exists() and f.read_text() for f in (log, advice)), "cron", 30)
    reports(json.loads(log.read_text().splitlines()[0]), exit_code=0, stdout="synced\n")
    omits(advice.read_text(), "systemd-run", "Delegate")


@test
def a_plain_unit_samples_and_is_told_to_delegate(w):
    reports(*in_unit(w, ["User=tester"], *MAIN_JOB, HOG), status="memory",
            memory_enforcer="watchdog")
    [result] = in_unit(w, ["User=tester"], *MAIN_JOB, "--memory-enforcer", "cgroup", "true")
    contains(result["error"], "Delegate=yes")


@test
def a_delegated_unit_gets_an_exact_cap_within_itself(w):
    for settings in (["User=tester"], ["User=tester", "MemoryMax=1G"], ["MemoryMax=1G"]):
        reports(*in_unit(w, ["Delegate=yes", *settings], *MAIN_JOB, HOG), status="memory",
                memory_enforcer="cgroup2")


@test
def a_delegated_unit_is_as_it_was_after_runs_at_once(w):
    run = shlex.join([*MAIN_JOB, "sleep 1"])
    state = "cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); "
    state += 'echo "[\\"$(pwd)\\", \\"$(cat cgroup.subtree_control)$(ls -d */ 2>&-)\\"]"'
    users_file(w, "script", f"#!/bin/sh\n{state}\n{run} & {run} & {run}; wait\n{state}\n")
    before, *results, after = in_unit(w, ["Delegate=yes", "User=tester"], HOME / "script")
    equal([(each["exit_code"], each["memory_enforcer"]) for each in results], [(0, "cgroup2")] * 3)
    equal(after, before)


@test
def freezing_and_stopping_a_unit_reach_its_sandbox(w):
    prepare(w)
    for name, settings in (("plain", []), ("delegated", ["Delegate=yes"])):
        place = HOME / name
        users_file(w, f"{name}/ticks", "")
        ticking = "while :; do echo >>ticks; sleep .1; done"
        words = (f"--unit={name}", *MAIN_JOB, "-s", place, "--result", place / "result", ticking)
        w.host(unit(["User=tester", *settings], *words), check=True)
        ticks = place / "ticks"
        wait_for(ticks.read_text, "the command")
        w.host(["systemctl", "freeze", name], check=True)
        frozen = ticks.read_text()
        w.output("sleep 1")
        equal(ticks.read_text(), frozen)
        w.host(["systemctl", "thaw", name], check=True)
        wait_for(lambda: ticks.read_text() != frozen, "the thaw")
        w.host(["systemctl", "stop", name], check=True)
        reports(json.loads((place / "result").read_text()), status="cancelled", error=None)
        equal(w.host("pgrep -f 'echo >>[t]icks'; ls /var/tmp | grep sbxrun").stdout, b"")


@test
def a_hardened_unit_is_told_which_setting_is_in_the_way(w):
    for setting, cures in (
        ("ProtectKernelTunables=yes", ["ProtectKernelTunables=no"]),
        ("ProtectKernelLogs=yes", ["ProtectKernelLogs=no"]),
        ("ProcSubset=pid", ["ProcSubset=all"]),
        ("RestrictNamespaces=yes", ["RestrictNamespaces=no"]),
        ("RestrictAddressFamilies=AF_UNIX AF_INET", ["RestrictAddressFamilies=AF_NETLINK"]),
        ("SystemCallFilter=@system-service",
         ["SystemCallFilter=@mount seccomp landlock_create_ruleset landlock_add_rule "
          "landlock_restrict_self"]),
        ("LimitNPROC=3", ["LimitNPROC=100"]),
        ("TasksMax=3", ["TasksMax=100"]),
    ):
        [result] = in_unit(w, ["User=daemon", setting], *MAIN_JOB, "true")
        # Under systemd 252 the kernel still grants a fresh /proc.
        if setting.startswith("ProtectKernel") and may_mount_proc(w, setting):
            reports(result, exit_code=0)
            continue
        contains(result["error"], setting.split("=")[0] + "=", "unit")
        if setting.startswith(("RestrictAddress", "SystemCall")):
            contains(result["error"], cures[0].split("=")[1])
        reports(*in_unit(w, ["User=daemon", setting, *cures], *MAIN_JOB, "true"), exit_code=0)


@test
def settings_that_are_no_obstacle(w):
    settings = ["User=tester", "ProtectSystem=strict", "PrivateTmp=yes", "ProtectHome=yes"]
    settings += ["NoNewPrivileges=yes", "PrivateDevices=yes", "ProtectControlGroups=yes"]
    reports(*in_unit(w, settings, *MAIN_JOB, "true"), exit_code=0)


@test
def a_dynamic_user_runs_or_is_told_why_not(w):
    [result] = in_unit(w, ["DynamicUser=yes"], *MAIN_JOB, "whoami")
    if result["error"]:
        contains(result["error"], "User= in place of DynamicUser=")
    else:
        reports(result, exit_code=0)


@test
def the_manuals_timer_works(w):
    prepare(w)
    users_file(w, "bin/sync", "#!/bin/sh\necho synced\n")
    for kind in ("service", "timer"):
        text = recipe(kind).replace("alice", "tester").replace("*:0/10", "*:*:0/2\nAccuracySec=1")
        w.file(Path("/etc/systemd/system/sync").with_suffix(f".{kind}"), text)
    w.host("systemctl daemon-reload && systemctl start sync.timer", check=True)
    w.callback(w.host, "systemctl stop sync.timer sync.service")
    result = HOME / "sync.json"
    wait_for(result.exists, "the timer")
    reports(json.loads(result.read_text()), stdout="synced\n", memory_enforcer="cgroup2")


@test
def under_apparmors_stock_profile_only_permits_need_ours(w):
    stock = Path("/usr/share/apparmor/extra-profiles/bwrap-userns-restrict")
    if not stock.exists():
        raise Skip("this AppArmor has no profile for bwrap")
    prepare(w)
    w.host(["apparmor_parser", "-r", stock], check=True)
    w.callback(w.host, ["apparmor_parser", "-R", stock])
    contains(logged_in(w, "sbxrun 'cat /proc/self/attr/current'"), "unpriv_bwrap")
    nested = f"sbxrun -t {patience(30)} --permit userns,mounts sbxrun echo nested"
    contains(logged_in(w, nested), "profile for permits")
    w.host(["sh", "-ec", recipe("apparmor")], check=True)
    equal(logged_in(w, f"SBXRUN_BWRAP=/usr/local/bin/sbxrun-bwrap {nested}"), "nested\n")
    os.unlink("/etc/apparmor.d/sbxrun-bwrap")
