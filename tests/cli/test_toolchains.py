"""Ordinary work, under a memory cap and each way of enforcing it."""
from harness import ENFORCERS, contains, patience, require, test

HELLO = '#include <stdio.h>\nint main(void) { puts("hello"); return 0; }\n'


def works(w, command, wanted, **files):
    for name, text in files.items():
        w.file(w.scratch / name.replace("_", "."), text)
    for enforcer in ENFORCERS:
        contains(
            w.output(
                "-s",
                w.scratch,
                "-m",
                "512M",
                "--memory-enforcer",
                enforcer,
                "-t",
                patience(200),
                "--merge",
                command,
            ),
            wanted,
        )


@test(heavy=True)
def make_builds_a_sanitized_program(w):
    require("make", "gcc")
    works(
        w, "make -B CFLAGS=-fsanitize=address,undefined hello && ./hello", "hello\n", hello_c=HELLO
    )


@test(heavy=True)
def gdb_stops_at_a_breakpoint(w):
    require("gcc", "gdb")
    works(
        w,
        "gcc -g hello.c && gdb -batch -ex 'break main' -ex run -ex continue a.out",
        "Breakpoint 1, main",
        hello_c=HELLO,
    )


@test(heavy=True)
def strace_follows_forks(w):
    require("strace")
    works(w, "strace -f -e trace=execve sh -c '/bin/true; :'", 'execve("/bin/true"')


@test
def git_commits(w):
    require("git")
    works(
        w,
        "git init -q && git -c user.name=t -c user.email=t@test.invalid commit -q --allow-empty "
        "-m subject && git log",
        "subject",
    )


@test(heavy=True)
def node_runs_webassembly(w):
    require("node")
    works(
        w, "node -e 'console.log(new WebAssembly.Memory({initial: 2}).buffer.byteLength)'", "131072"
    )


@test(heavy=True)
def go_builds_and_runs(w):
    require("go")
    works(
        w, "go run hello.go", "hello", hello_go='package main\nfunc main() { println("hello") }\n'
    )


@test(heavy=True)
def java_compiles_and_runs(w):
    require("java", "javac")
    works(
        w,
        "java Hello.java",
        "hello",
        Hello_java=(
            'class Hello { public static void main(String[] a) { System.out.println("hello"); } }'
        ),
    )


@test(heavy=True)
def tar_unpacks_files_of_other_owners(w):
    works(
        w,
        "touch f && tar c --owner=1234 --group=1234 f | tar x -C /tmp && echo unpacked",
        "unpacked",
    )
