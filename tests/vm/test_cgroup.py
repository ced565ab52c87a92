"""Limits under cgroup v2, where the groups are made, and that they go away."""
import signal
import subprocess

from harness import MIB, contains, equal, reports, run_groups, test, wait_for
from machine import (
    CGROUPS,
    ENFORCER,
    IN_LEAF,
    ROOTS,
    SETTING,
    WITH_CGROUP,
    group_of,
    is_empty,
    living_in,
    only,
    start_idler,
)

FORK_UNTIL_REFUSED = """
import os, signal
made = 0
try:
    while made < 60:
        if os.fork() == 0:
            signal.pause()
        made += 1
except BlockingIOError:
    print(made)
"""


def exceeds_memory(world, command):
    reports(world.result("-m", "64M", command), status="memory", exit=137, memory_enforcer=ENFORCER)


def caller_with(values):
    return living_in(group_of().parent / "caller.scope", values)


@test
def memory_of_one_process_is_capped(world):
    exceeds_memory(world, world.hog(200))


@test
def memory_of_many_processes_is_capped_together(world):
    exceeds_memory(world, f"for n in 1 2 3 4 5 6; do {world.hog(20)} & done; wait")


@test
def memory_in_files_is_capped(world):
    for place in ("/tmp", "/dev/shm"):
        exceeds_memory(world, f"head -c 200M /dev/zero >{place}/file; {world.idler}")


@test
def survivors_of_the_kernels_kill_are_killed_too(world):
    exceeds_memory(world, f"{world.idler} & {world.hog(200)}; wait")
    equal(world.idlers(), [])


@only(*WITH_CGROUP)
def kernels_kill_decides_even_if_the_command_then_succeeds(world):
    for _ in range(5):
        exceeds_memory(world, "tail /dev/zero; true")


@test
def memory_under_the_cap_is_left_alone(world):
    result = world.result("-m", "64M", world.hog(30, seconds=0.2))
    reports(result, status="exited", exit_code=0)
    assert 30 * MIB <= result["peak_memory_bytes"] <= 64 * MIB, result


@test
def cache_of_files_on_disk_does_not_kill(world):
    command = "head -c 150M /dev/zero >/var/tmp/file && wc -c </var/tmp/file"
    equal(world.output("-m", "64M", command), f"{150 * MIB}\n")


@only(*WITH_CGROUP)
def smallest_cap_ends_with_a_reason(world):
    result = world.result("-m", "1M", "tail /dev/zero")
    assert result["status"] == "memory" or "--memory" in str(result["error"]), result


@only(*WITH_CGROUP)
def command_runs_in_a_group_with_the_cap_and_no_swap(world):
    _, group = start_idler(world, "-m", "64M")
    equal(group.parent, CGROUPS if SETTING == "root" else group_of().parent)
    equal((group / "memory.max").read_text(), f"{64 * MIB}\n")
    equal((group / "memory.swap.max").read_text(), "0\n")


@only(*WITH_CGROUP)
def command_cannot_raise_its_own_cap(world):
    raise_it = (
        "for file in $(find /sys/fs/cgroup -path '*/sbxrun-run-*/memory.max'); "
        "do echo max >$file; done"
    )
    exceeds_memory(world, f"{raise_it}; {world.hog(200)}")


@only("plain")
def cgroup_that_cannot_be_had_is_refused(world):
    """No user's manager runs here, so systemd-run would be no cure."""
    words = ["-m", "64M", "--memory-enforcer", "cgroup", "true"]
    world.refuses(words, "is delegated to this user; choose auto\n")


@only(*WITH_CGROUP)
def cpu_time_counts_children_that_nobody_waits_for(world):
    """Each child is gone without a trace in /proc, so only a cgroup can add them up."""
    command = world.python(
        """
import os, signal, time
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
for _ in range(20):
    ended, end = os.pipe()
    if os.fork() == 0:
        while time.process_time() < 0.3:
            pass
        os._exit(0)
    os.close(end)
    os.read(ended, 1)
"""
    )
    for options in ([], ["-m", "64M"]):
        result = world.result("--cpu-time", "2s", *options, command)
        reports(result, status="cpu", exit=124)
        assert 2000 <= result["cpu_ms"] < 4000, result


@test
def fork_fails_past_the_limit_on_processes(world):
    made = int(world.output("--procs", "20", "exec " + world.python(FORK_UNTIL_REFUSED)))
    assert 17 <= made <= 19, made


@only(*ROOTS)
def roots_processes_are_limited_by_a_group(world):
    _, group = start_idler(world, "--procs", "20")
    equal((group / "pids.max").read_text(), "22\n")


@test
def named_sandbox_loses_only_the_job_that_passes_the_cap(world):
    box = world.named("-m", "96M")
    world.output(*box, "--spawn", world.idler)
    idlers = wait_for(world.idlers, "the small job")
    for hog in (world.hog(300), "tail /dev/zero"):
        reports(world.result(*box, hog), status="memory", exit=137, memory_enforcer=ENFORCER)
        equal(world.output(*box, "echo alive"), "alive\n")
    equal(world.idlers(), idlers)
    world.output("--stop", "box")
    equal(run_groups(), [])


@test
def named_sandbox_ends_when_files_pass_the_cap(world):
    box = world.named("-m", "64M")
    reports(
        world.result(*box, f"head -c 200M /dev/zero >/tmp/file; {world.idler}"), status="memory"
    )
    wait_for(
        lambda: world.run(*box, "true").returncode == 125 and not run_groups(), "the sandbox to end"
    )


@only(*IN_LEAF)
def callers_own_limits_are_not_escaped(world):
    for name in ("memory.max", "memory.high", "memory.swap.max"):
        with caller_with({name: "1G"}) as own:
            reports(world.result("-m", "64M", "true"), exit=0, memory_enforcer="watchdog")
            world.refuses(["-m", "64M", "--memory-enforcer", "cgroup", "true"], "would escape")
            child, group = start_idler(world, "-m", "64M")
            child.terminate()
            child.wait()
            equal(group, own)


@only(*IN_LEAF)
def run_that_asks_for_no_cap_stays_in_the_callers_group(world):
    """So freezing a systemd unit, or giving it a quota later, reaches the sandbox too."""
    with caller_with({}) as own:
        child, group = start_idler(world)
        made = run_groups()
        child.terminate()
        child.wait()
        equal((group, made), (own, []))


@only(*IN_LEAF)
def callers_limit_on_processes_is_carried_on(world):
    with caller_with({"pids.max": "30"}):
        assert int(world.output("-m", "256M", world.python(FORK_UNTIL_REFUSED))) < 30


@only(*IN_LEAF)
def group_whose_children_can_hold_no_process_is_passed_over(world):
    """Enabling pids in a group that holds processes, as container scripts do, has that effect."""
    with caller_with({"cgroup.subtree_control": "+pids"}):
        for options in ([], ["--cpu-time", "60"], ["-m", "64M"]):
            world.output(*options, "true")


@only(*IN_LEAF)
def group_that_may_have_no_more_children_falls_back(world):
    limit = group_of().parent / "cgroup.max.descendants"
    limit.write_text("0")
    world.callback(limit.write_text, "max")
    reports(world.result("-m", "64M", world.hog(200)), status="memory", memory_enforcer="watchdog")


@only("root-leaf")
def root_in_a_container_without_controllers_falls_back(world):
    """The caller's group looks like the root of the hierarchy, but holds processes."""
    script = (
        "umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && "
        "sbxrun -j -m 64M 'tail /dev/zero'"
    )
    done = world.host(["unshare", "--cgroup", "--mount", "sh", "-c", script])
    contains(done.stdout + done.stderr, b'"status":"memory"', b'"memory_enforcer":"watchdog"')


@only("root-leaf")
def hierarchy_of_another_cgroup_namespace_is_not_used(world):
    """Here /proc/self/cgroup says "/", and the root of what is mounted is another group."""
    done = world.host(["unshare", "--cgroup", world.binary, "-j", "-m", "64M", "true"])
    contains(done.stdout, b'"status":"exited"', b'"memory_enforcer":"watchdog"')


@only(*WITH_CGROUP)
def group_is_removed_however_the_run_ends(world):
    for words in (
        ["true"],
        ["-t", "1s", world.idler],
        ["tail /dev/zero"],
        ["no-such-program", "x"],
    ):
        world.run("-m", "64M", *words)
        equal(run_groups(), [])
    child, _ = start_idler(world, "-m", "64M")
    child.terminate()
    equal(child.wait(), -signal.SIGTERM)
    equal(run_groups(), [])


@only(*WITH_CGROUP)
def later_run_removes_the_group_of_a_killed_one(world):
    for options in (["-m", "64M"], ["--cpu-time", "60"]):
        child, group = start_idler(world, *options)
        child.kill()
        child.wait()
        wait_for(lambda: is_empty(group), "the sandbox to die")
        equal(run_groups(), [group])
        world.output("true")
        equal(run_groups(), [])


@only(*WITH_CGROUP)
def runs_at_once_do_not_remove_each_others_groups(world):
    runs = [world.start("-j", "-m", "64M", "true", stderr=subprocess.STDOUT) for _ in range(12)]
    for each in runs:
        contains(each.communicate()[0], b'"exit_code":0', b'"memory_enforcer":"cgroup2"')
    equal(run_groups(), [])
