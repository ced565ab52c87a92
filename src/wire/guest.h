/* The messages between the supervisor and the init. */
#ifndef WIRE_GUEST_H
#define WIRE_GUEST_H

#include "policy/value.h"
#include "wire/channel.h"
#include "wire/codec.h"

/* The first argument of the binary when it is the init. The second is its socket. */
#define GUEST_ROLE "--as-sandbox-init"
/* In a message, stands for every job. */
#define ALL_JOBS 0

enum guest_type {
    /* To the init. */
    GUEST_SETUP, /* with the proxy's tap, if there is a proxy */
    GUEST_RUN,   /* with stdout, stderr and perhaps stdin, unless the job has a terminal */
    GUEST_SIGNAL,
    /* From the init. It can only report: it asks for nothing. */
    GUEST_READY, /* with the descriptors of enum ready_fd */
    GUEST_FAILED,
    GUEST_STARTED, /* with both ends of the job's terminal, if it has one */
    GUEST_REPORT,
};

enum ready_fd { READY_PROC, READY_SYSV, READY_FIRST_TMPFS };

/* What a path was when the policy was checked. */
struct identity {
    char *path;
    uint64_t device, inode;
};

struct setup {
    uint64_t procs, file_size;
    unsigned permit;
    bool shared; /* by many jobs */
    bool memory_capped;
    bool seal;                /* the init starts as root, with capabilities to give up */
    unsigned landlock;        /* the ABI version to use, or 0 */
    struct strings writable;  /* where files may be opened for writing */
    struct strings promised;  /* what the user asked to be writable */
    struct strings sockets;   /* of the host, that may be used */
    struct strings in_memory; /* each tmpfs */
    struct identity *identities;
    size_t identity_count;
};

struct launch {
    struct strings argv, env;
    char *workdir;
    unsigned umask;
    bool confirm; /* it counts as started only once its program runs */
    bool pty;
    struct pty_size size;
};

/* All that the init knows of a job. Each report replaces the last. */
struct report {
    uint64_t cpu_us, largest_rss; /* of the processes that were reaped */
    uint64_t ended_at;            /* when its first process was; 0 until then */
    unsigned wait_status;
    char *error; /* why it could not start, or NULL; wait_status has the exit status */
    bool empty;  /* no process is left, and no report will follow */
};

struct guest_message {
    enum guest_type type;
    uint64_t job;
    unsigned number; /* a signal, the degraded bits, or a pid */
    char *text;
    struct setup setup;
    struct launch launch;
    struct report report;
};

/* `fds` may be NULL. Its descriptors are taken over. */
void guest_send(struct channel *channel, struct guest_message *message, struct frame *fds);
/* Call guest_message_free either way. */
bool guest_decode(const struct frame *frame, struct guest_message *message);
void guest_message_free(struct guest_message *message);

void setup_free(struct setup *setup);
void codec_pty_size(struct codec *codec, struct pty_size *size);
void codec_launch(struct codec *codec, struct launch *launch);
void launch_free(struct launch *launch);

#endif
