#include "watcher/inquiry.h"

#include "base/alloc.h"

#include <sys/uio.h>

struct watcher_message *inquiry_add(struct inquiry *inquiry, enum watcher_type type)
{
    inquiry->found = xgrow(inquiry->found, inquiry->found_count, sizeof(*inquiry->found));
    inquiry->found[inquiry->found_count] = (struct watcher_message){.type = type};
    return &inquiry->found[inquiry->found_count++];
}

struct block *inquiry_add_block(struct inquiry *inquiry, enum block_action action,
                                const char *target, const char *reason)
{
    struct block *block = &inquiry_add(inquiry, WATCHER_BLOCKED)->block;

    *block = (struct block){
        .action = action, .target = xstrdup(target), .reason = xstrdup(reason), .count = 1};
    return block;
}

void inquiry_forget(struct inquiry *inquiry)
{
    while (inquiry->found_count > 0)
        watcher_message_free(&inquiry->found[--inquiry->found_count]);
    free_pointer(&inquiry->found);
    inquiry->is_answered = false;
}

bool inquiry_read(const struct inquiry *inquiry, uint64_t address, void *bytes, size_t len)
{
    const struct iovec here = {bytes, len};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process. */
    const struct iovec there = {(void *)(uintptr_t)address, len};

    errno = EFAULT;
    return process_vm_readv((int)inquiry->call.pid, &here, 1, &there, 1, 0) == (ssize_t)len;
}

void inquiry_free(struct inquiry *inquiry)
{
    inquiry_forget(inquiry);
    free(inquiry->sought);
    free(inquiry->passed);
    advisor_free(&inquiry->advisor);
    for (size_t i = 0; i < LOOKUPS_AT_ONCE; i++)
        fd_close(&inquiry->lookups[i]);
    fd_close(&inquiry->listener);
    fd_close(&inquiry->root);
}
