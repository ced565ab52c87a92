/*
 * Gives the caller a job's output and result in the form asked for. Output is either passed on as
 * it arrives ("live"), or captured, and then shortened and printed with the result.
 */
#pragma once

#include "changes/save.h"
#include "client/advisory.h"
#include "client/savefile.h"
#include "client/statusline.h"
#include "client/writer.h"
#include "output/captures.h"
#include "output/format.h"
#include "output/live.h"
#include "policy/policy.h"

struct presenter {
    const struct policy *policy;
    struct writer writer;
    struct savefile saved, result;
    struct save_place changes;
    struct statusline statusline;
    struct captures captures;
    struct live live;
    struct advisory advisory;
    size_t guesses; /* how many of the result's hints are not from what was blocked */
    bool is_live;
    struct buf events[STREAMS];
    enum stream latest;      /* that the job wrote to */
    bool lost_some;          /* a named sandbox no longer had all of the output */
    struct strings troubles; /* sbxrun's own errors, which leave the job's status as it is */
    bool failed;             /* something that was asked for could not be written */
};

void presenter_init(struct presenter *presenter, const struct policy *policy);
/* Opens the files to save to, and starts the workers that write to files during the job. */
bool presenter_open(struct presenter *presenter, const struct caller *caller,
                    const struct strings *writable, struct error *err);
bool presenter_shows_json(const struct presenter *presenter);
/* Whether nothing needs the middle of long output, which the cap would cut. */
bool presenter_needs_ends_only(const struct presenter *presenter);
void presenter_add(struct presenter *presenter, enum stream stream, struct span bytes);
/* Passes over bytes that were discarded, or that a named sandbox no longer has. */
void presenter_skip(struct presenter *presenter, enum stream stream, uint64_t len);
void presenter_watch(const struct presenter *presenter, struct loop *loop);
/* `memory` is the job's, for the status line. */
void presenter_step(struct presenter *presenter, const struct loop *loop, uint64_t memory);
/* Whether a reader or a disk is so far behind that no more should be added. */
bool presenter_is_behind(const struct presenter *presenter);
/* While the overlays are still there: lists their changes if those will be shown, and saves them.
 */
void presenter_take_changes(struct presenter *presenter, const struct overlays *overlays,
                            struct result *result);
/* Saves the files, and hands the result to the writer. */
void presenter_finish(struct presenter *presenter, struct result *result);
/* Once the writer is flushed: sbxrun's exit status. */
int presenter_exit_status(struct presenter *presenter, const struct result *result);
void presenter_free(struct presenter *presenter);
