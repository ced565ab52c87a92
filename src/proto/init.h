/*
 * The messages between the supervisor and the init. The supervisor sends the setup, and the init
 * answers READY or FAILED. Then each job is one RUN, a STARTED, and any number of REAPED.
 */
#pragma once

#include "base/error.h"
#include "proto/channel.h"
#include "proto/codec.h"
#include "proto/types.h"

/* The first argument of the binary when it is the init. The second is its socket. */
#define INIT_ROLE "--as-sandbox-init"
/* In a message, stands for every job. */
#define ALL_JOBS 0

/* The Landlock ABI versions that brought what sbxrun uses. */
enum {
    LANDLOCK_WITH_RENAMES = 2,
    LANDLOCK_WITH_TRUNCATION = 3,
    LANDLOCK_WITH_SCOPES = 6,
    LANDLOCK_WITH_SOCKET_PATHS = 9,
};

enum init_type {
    /* To the init. */
    INIT_SETUP, /* with the descriptors of enum setup_fd */
    INIT_RUN,   /* with stdout, stderr and perhaps stdin, unless the job has a terminal */
    INIT_SIGNAL,
    /* From the init, which states facts and can ask for nothing. */
    INIT_READY, /* with the descriptors of enum ready_fd */
    INIT_FAILED,
    INIT_STARTED, /* with both ends of the job's terminal, if it has one */
    INIT_REAPED,
};

/* The sockets of proto/mounter.h and, if there is a proxy, of proto/proxy.h and router.h. */
enum setup_fd { SETUP_MOUNTER, SETUP_SOCKET_SERVICE, SETUP_ROUTER };
/* What a watched job sends to the watcher, with one byte, before it execs. */
enum watched_fd { WATCHED_FD_LISTENER, WATCHED_FD_ROOT, WATCHED_FDS };
enum ready_fd { READY_PROC, READY_SYSV, READY_FIRST_TMPFS };

/* What a path was when the policy was checked. */
struct identity {
    char *path;
    uint64_t device, inode;
};

struct setup {
    uint64_t procs, file_size;
    unsigned permit;
    bool named; /* the sandbox stays up, and runs many jobs */
    bool memory_capped;
    bool job_filters;  /* its one job is watched, and installs the sandbox's seccomp rules itself */
    bool is_root;      /* the init starts as root, with capabilities to give up */
    unsigned landlock; /* the ABI version to use, or 0 */
    struct strings writable;  /* where files may be opened for writing */
    struct strings promised;  /* what the user asked to be writable */
    struct strings sockets;   /* the host's sockets that may be used */
    struct strings in_memory; /* each tmpfs */
    struct strings shared;    /* the private directories that get the mode 1777 */
    struct identity *identities;
    size_t identity_count;
};

struct command {
    struct strings argv, env;
    char *workdir;
    unsigned umask;
    bool confirm; /* send STARTED only once exec has succeeded */
    bool watched; /* INIT_RUN's last descriptor is a socket to the watcher */
    bool pty;
    struct pty_size size;
};

/* All that the init knows of a job. Each message replaces the last. */
struct reaped {
    uint64_t cpu_us, largest_rss; /* of the processes that were reaped */
    uint64_t ended_at;            /* when its first process was reaped; 0 until then */
    unsigned wait_status;
    char *error; /* why it could not start, or NULL; wait_status has the exit status */
    bool all;    /* no process is left, and no message will follow */
};

struct init_message {
    enum init_type type;
    uint64_t job;
    unsigned number; /* a signal, the degraded bits, or a pid */
    char *text;
    struct setup setup;
    struct command command;
    struct reaped reaped;
};

/* `fds` may be NULL. Its descriptors are taken over. */
void init_send(struct channel *channel, struct init_message *message, struct fd_list *fds);
/* Call init_message_free either way. */
bool init_decode(const struct frame *frame, struct init_message *message);
void init_message_free(struct init_message *message);

void setup_free(struct setup *setup);
void codec_pty_size(struct codec *codec, struct pty_size *size);
void codec_command(struct codec *codec, struct command *command);
void command_free(struct command *command);
