/* The messages between the supervisor and the weigher. A body is a job's id, or empty. */
#pragma once

enum weigher_type {
    WEIGHER_WEIGH, /* to the weigher: measure now, for the job with this id */
    /* From the weigher. */
    WEIGHER_READY,  /* it knows what was there at the start */
    WEIGHER_WITHIN, /* the answer to WEIGHER_WEIGH, with the same id */
    WEIGHER_OVER,   /* at any time */
};
