#include "output/hints.h"

#include "base/alloc.h"

#include <signal.h>

/* How much of each end of a stream is searched. */
#define SEARCHED 65536
#define ENDPOINTS_NAMED 3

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

static const struct {
    enum restriction restriction;
    const char *const *signs;
    const char *hint;
} known[] = {
    {RESTRICT_READ_ONLY,
     (const char *const[]){"Read-only file system", "read-only file system", "EROFS", NULL},
     "the command wrote to a read-only path; allow it with --write PATH, --scratch DIR or "
     "--overlay DIR"},
    {RESTRICT_NO_NETWORK, network_signs,
     "the sandbox has no network; allow one host with --allow-host HOST, or all with --net"},
    {RESTRICT_PROXY_ONLY, network_signs,
     "only allowed hosts and ports can be reached; add one with --allow-host HOST:PORT"},
    {RESTRICT_PROXY_ONLY, (const char *const[]){"Connection refused", "ECONNREFUSED", NULL},
     "a port that is not allowed refuses connections; add it with --allow-host HOST:PORT"},
    {RESTRICT_NO_USERNS,
     (const char *const[]){"unshare failed", "user namespace", "new namespace", "No usable sandbox",
                           "CLONE_NEWUSER", "cannot clone", NULL},
     "the sandbox forbids user namespaces; allow them with --permit userns, or --permit "
     "userns,mounts for a nested sandbox"},
    {RESTRICT_FILE_SIZE, (const char *const[]){"File size limit exceeded", "File too large", NULL},
     "a file reached the size limit; raise it with --file-size"},
    {RESTRICT_PROCS,
     (const char *const[]){"fork: retry", "fork: Resource temporarily", "Cannot fork",
                           "can't start new thread", NULL},
     "the command could not start another process; raise the limit with --procs"},
};

static bool shows_any(const struct buf *text, const char *const *signs)
{
    for (; *signs; signs++)
        if (memmem(buf_text(text), text->len, *signs, strlen(*signs)))
            return true;
    return false;
}

static char *hint_from(const struct block *block)
{
    struct buf hint = {0};

    buf_printf(&hint, "the proxy refused %s: %s", block->target, block->reason);
    if (block->allow.count > 0)
        buf_puts(&hint, "; see whether to allow it with");
    for (size_t i = 0; i < block->allow.count; i++)
        buf_printf(&hint, " %s", block->allow.items[i]);
    return hint.data;
}

void hints_find(const struct result *result, const struct capture captures[STREAMS],
                unsigned restrictions, struct strings *hints)
{
    const struct blocked *blocked = &result->blocked;
    AUTO_BUF struct buf text = {0};

    if (result_succeeded(result) || result->status == STATUS_ERROR)
        return;
    for (size_t i = 0; i < STREAMS; i++) {
        buf_add(&text, captures[i].head.data, MIN(captures[i].head.len, SEARCHED));
        capture_last(&captures[i], SEARCHED, &text);
    }
    if (result->status == STATUS_SIGNALED && result->code == SIGXFSZ)
        buf_puts(&text, "File size limit exceeded");
    if (blocked->count > 0)
        restrictions &= ~(unsigned)RESTRICT_PROXY_ONLY;
    for (size_t i = 0; i < COUNT(known); i++)
        if ((restrictions & known[i].restriction) && shows_any(&text, known[i].signs))
            strings_add(hints, known[i].hint);
    for (size_t i = 0; i < MIN(blocked->count, ENDPOINTS_NAMED); i++)
        strings_adopt(hints, hint_from(&blocked->items[i]));
}
