/* The system calls that --explain watches, and where each has its arguments. */
#pragma once

#include "confine/filter.h"

/* What a call wants of a path, or of a socket address. */
enum want {
    WANT_LOOK,   /* to learn whether it is there */
    WANT_READ,   /* or to run it, or to enter it */
    WANT_WRITE,  /* to a file that exists */
    WANT_CREATE, /* the same, or to make it */
    WANT_CHANGE, /* its mode, owner or times */
    WANT_MAKE,   /* a name that is new */
    WANT_REMOVE,
    WANT_REPLACE, /* a name, new or not */
    WANT_CONNECT,
    WANTS,
};

/* How a call's arguments are to be read. */
enum form {
    FORM_PLAIN,    /* follows a last symlink, unless `flags` has AT_SYMLINK_NOFOLLOW */
    FORM_NOFOLLOW, /* never does */
    FORM_OPEN,     /* `flags` says what it wants */
    FORM_OPEN_HOW, /* the same, in a struct open_how */
    FORM_ACCESS,   /* `flags` is the mode to test for */
    FORM_RENAME,   /* the new name follows the old one */
    FORM_ADDRESS,  /* `path` is a socket address, and its length follows */
};

#define NO_ARGUMENT (-1)

struct watched_call {
    struct filter_pass when;
    enum want want;
    enum form form;
    int dir, path, flags; /* places among the arguments */
};

/* Under the native ABI. No rule of init/seccomp.c names one of these. */
extern const struct watched_call watched_calls[];
extern const size_t watched_call_count;

/* NULL if the call is not watched. */
const struct watched_call *watched_call_find(int number);
