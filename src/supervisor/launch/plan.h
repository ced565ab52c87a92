/* A policy resolved against this machine: all that is needed to start one sandbox. */
#pragma once

#include "policy/environment.h"
#include "proto/init.h"
#include "supervisor/launch/arguments.h"
#include "supervisor/launch/tempdir.h"

struct plan {
    struct view view;
    struct environment environment;
    struct setup setup;
    struct strings command; /* bwrap and its arguments, up to the init's name */
    char *own_path;         /* of this program, if it shows there read-only; else NULL */
    struct props props;
    unsigned degraded;
    uint16_t proxy_port; /* 0 without an HTTP proxy */
};

/* Looks, and makes nothing. Call plan_free either way. */
bool plan_make(struct plan *plan, const struct policy *policy, const struct caller *caller,
               const struct tempdir *temp, struct error *err);
/* Makes the missing scratch, and what the plan expects in the temporary directory. */
bool plan_prepare(const struct plan *plan, const struct tempdir *temp, struct error *err);
/* Whether both would make the same sandbox from the same files. */
bool plan_equals(const struct plan *a, const struct plan *b);
void plan_free(struct plan *plan);
