/* The messages from the mounter to the supervisor. Each body is one text, perhaps empty. */
#pragma once

enum mounter_type {
    MOUNTER_ALIVE,      /* it has looked at every protected path once more */
    MOUNTER_DONE,       /* the init has gone, so nothing is left to protect */
    MOUNTER_FAILED,     /* a mount could not be made, or made again; and why */
    MOUNTER_UNABLE,     /* this machine does not let it mount, though bwrap may; and why */
    MOUNTER_NO_OVERLAY, /* the kernel refused an overlay; and why */
};

/*
 * The init has a socket to the mounter too. It sends one byte, and gets one back when every mount
 * is in place. It asks before it confines itself, with these descriptors, and in a named sandbox
 * again before each job.
 */
enum mounter_fd { MOUNTER_FD_NAMESPACE, MOUNTER_FD_ROOT, MOUNTER_FD_MOUNTINFO, MOUNTER_FDS };
