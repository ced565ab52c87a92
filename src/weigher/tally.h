/* How much the sandbox's files take on disk: exactly, or by how full their file systems are. */
#pragma once

#include "base/strings.h"
#include "weigher/weigher.h"

struct tally {
    const struct weigher_task *task;
    struct strings roots; /* on the host */
    struct disk {
        int fd;
        dev_t device;
    } * disks;
    size_t disk_count;
    /* Of the last walk. */
    struct weighed {
        uint64_t device, inode, bytes;
    } * files;
    size_t file_count;
    int hidden_pid; /* the first process whose descriptors could not be read, or 0 */
    uint64_t hidden_since;
    bool is_blind; /* there was a place that the command could fill, and it could not look there */
};

void tally_init(struct tally *tally, const struct weigher_task *task);
/* Counts each file once, as a block at least, and also those that are deleted but open. */
int64_t tally_walk(struct tally *tally);
/* Only its changes mean anything. It includes what others write. */
int64_t tally_used(const struct tally *tally);
