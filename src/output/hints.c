#include "output/hints.h"

#include "base/alloc.h"
#include "base/path.h"
#include "policy/command.h"

#include <signal.h>

/* How much of each end of a stream is searched. */
#define SEARCHED 65536
#define BLOCKS_NAMED 3

static const char *const network_signs[] = {"Network is unreachable",
                                            "network is unreachable",
                                            "Temporary failure in name resolution",
                                            "Temporary failure resolving",
                                            "Could not resolve",
                                            "unable to resolve host",
                                            "Name or service not known",
                                            "EAI_AGAIN",
                                            "ENETUNREACH",
                                            "ENOTFOUND",
                                            "UnknownHostException",
                                            "dial tcp",
                                            "Couldn't connect to server",
                                            NULL};

static const char *const namespace_signs[] = {
    "unshare failed", "user namespace", "new namespace", "No usable sandbox",
    "CLONE_NEWUSER",  "cannot clone",   "/uid_map",      NULL};

static const char *const read_only_signs[] = {"Read-only file system", "read-only file system",
                                              "EROFS", NULL};

static const struct {
    enum restriction restriction;
    const char *const *signs;
    const char *hint;
} known[] = {
    {RESTRICT_READ_ONLY, read_only_signs,
     "the command wrote to a read-only path; allow it with --write PATH, --scratch DIR or "
     "--overlay DIR"},
    {RESTRICT_NO_NETWORK, network_signs,
     "the sandbox has no network; allow one host with --allow-host HOST, or all with --net"},
    {RESTRICT_PROXY_ONLY, network_signs,
     "only allowed hosts and ports can be reached; add one with --allow-host HOST:PORT"},
    {RESTRICT_PROXY_ONLY, (const char *const[]){"Connection refused", "ECONNREFUSED", NULL},
     "a port that is not allowed refuses connections; add it with --allow-host HOST:PORT"},
    {RESTRICT_NO_USERNS, namespace_signs,
     "the sandbox forbids user namespaces; allow them with --permit userns, or --permit "
     "userns,mounts for a nested sandbox"},
    {RESTRICT_NO_MOUNTS, namespace_signs,
     "the sandbox forbids mounts; for a nested sandbox, add --permit mounts"},
    {RESTRICT_APPARMOR, namespace_signs,
     "AppArmor's stock profile for bwrap leaves a user namespace no capabilities; see the profile "
     "for permits in sbxrun-security(7)"},
    {RESTRICT_FILE_SIZE, (const char *const[]){"File size limit exceeded", "File too large", NULL},
     "a file reached the size limit; raise it with --file-size"},
    {RESTRICT_PROCS,
     (const char *const[]){"fork: retry", "fork: Resource temporarily", "Cannot fork",
                           "can't start new thread", NULL},
     "the command could not start another process; raise the limit with --procs"},
    {RESTRICT_NO_TERMINAL,
     (const char *const[]){"not a terminal", "not to a terminal", "not from a terminal",
                           "not a tty", "/dev/tty", "a terminal is required", "\033[?1049h", NULL},
     "the command seems to want a terminal; connect yours with -i, or give it one with --pty"},
    {RESTRICT_DESCRIPTORS, (const char *const[]){"/dev/fd/", "/proc/self/fd/", NULL},
     "of the caller's descriptors only stdin is passed, so <(...) does not reach the command; pipe "
     "it to stdin, and name /dev/stdin"},
    {RESTRICT_OVERLAY, (const char *const[]){"cross-device link", "EXDEV", NULL},
     "under --overlay the kernel cannot rename a directory that the host has; move it with mv, "
     "which copies, or use --write"},
    {RESTRICT_OVERLAY, (const char *const[]){"Value too large for defined", "EOVERFLOW", NULL},
     "under --overlay the kernel cannot change a file whose owner or group is not your own and "
     "first; chgrp it on the host, or use --write"},
};

static bool shows_any(const struct buf *text, const char *const *signs)
{
    for (; *signs; signs++)
        if (memmem(buf_text(text), text->len, *signs, strlen(*signs)))
            return true;
    return false;
}

static void add_largest(const char *name, struct strings *hints)
{
    if (strcmp(name, "java") == 0)
        strings_add(hints,
                    "the largest process was java, which sizes its heap by the machine and "
                    "not by --memory; give it a lower -Xmx, as in -e JAVA_TOOL_OPTIONS=-Xmx64m");
    else
        strings_adopt(hints, xasprintf("the largest process was %s", name));
}

static char *hint_to_rename(const char *file)
{
    AUTO_FREE char *dir = path_parent(file);
    struct buf hint = {0};

    buf_printf(&hint, "if the command saves %s by renaming, it needs the directory: --write ",
               file);
    command_quote(&(struct strings){&dir, 1}, &hint);
    return hint.data;
}

static bool has_failed(const struct result *result)
{
    return !result_succeeded(result) && result->status != STATUS_ERROR;
}

void hints_guess(const struct result *result, const struct capture captures[STREAMS],
                 unsigned restrictions, const char *written_file, struct strings *hints)
{
    const struct blocked *blocked = &result->blocked;
    AUTO_BUF struct buf text = {0};

    if (!has_failed(result))
        return;
    for (size_t i = 0; i < STREAMS; i++) {
        buf_add(&text, captures[i].head.data, MIN(captures[i].head.len, SEARCHED));
        capture_last(&captures[i], SEARCHED, &text);
    }
    if (result->status == STATUS_SIGNALED && result->code == SIGXFSZ)
        buf_puts(&text, "File size limit exceeded");
    if (result->status == STATUS_MEMORY && result->largest)
        add_largest(result->largest, hints);
    /* What was seen needs no guess. */
    if (blocked->count > 0)
        restrictions &= ~(unsigned)RESTRICT_PROXY_ONLY;
    if (blocked->watched && blocked->count > 0)
        restrictions &= ~(unsigned)(RESTRICT_READ_ONLY | RESTRICT_NO_NETWORK | RESTRICT_NO_USERNS);
    if (written_file && (restrictions & RESTRICT_READ_ONLY) && shows_any(&text, read_only_signs))
        strings_adopt(hints, hint_to_rename(written_file));
    for (size_t i = 0; i < COUNT(known); i++)
        if ((restrictions & known[i].restriction) && shows_any(&text, known[i].signs))
            strings_add(hints, known[i].hint);
}

void hints_from_blocked(const struct result *result, struct strings *hints)
{
    const struct blocked *blocked = &result->blocked;

    for (size_t i = 0; has_failed(result) && i < MIN(blocked->count, BLOCKS_NAMED); i++) {
        const struct block *block = &blocked->items[i];
        struct buf hint = {0};

        if (block->weight == BLOCK_ROUTINE)
            break;
        buf_printf(&hint, "the %s refused %s: %s", blocked->watched ? "sandbox" : "proxy",
                   block->target, block->reason);
        if (block->allow.count > 0)
            buf_puts(&hint, "; see whether to allow it with ");
        command_quote(&block->allow, &hint);
        strings_adopt(hints, hint.data);
    }
}
