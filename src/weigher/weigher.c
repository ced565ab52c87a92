#include "weigher/weigher.h"

#include "base/alloc.h"
#include "proto/channel.h"
#include "proto/weigher.h"
#include "weigher/tally.h"

#include <sys/prctl.h>
#include <unistd.h>

/* How fast a file system's cache can be filled: about 8 GiB/s. */
#define FILL_BYTES_PER_US (8 * KIB)
#define SHORTEST_SLEEP_US UINT64_C(1000)
#define LONGEST_SLEEP_US UINT64_C(100000)
/* A walk that nothing calls for is repeated after this many times as long as it took. */
#define IDLE_PER_WALK 100

struct weigher {
    const struct weigher_task *task;
    struct tally tally;
    int64_t first;  /* what the first walk found */
    int64_t growth; /* by the last one */
    /* How full the file systems were, and the growth, at the last walk that could see everything.
     */
    int64_t sighted_used, sighted_growth;
    int64_t used, risen;       /* at the last look, and the sum of all rises since the last walk */
    uint64_t earliest, latest; /* for the next walk */
};

static void walk(struct weigher *weigher)
{
    uint64_t began = clock_now();

    weigher->used = tally_used(&weigher->tally);
    weigher->risen = 0;
    weigher->growth = tally_walk(&weigher->tally) - weigher->first;
    /* Where it could not look, all that the file systems have gained may be the command's. */
    if (weigher->tally.is_blind) {
        int64_t gained = weigher->used - weigher->sighted_used;

        weigher->growth = MAX(weigher->growth, weigher->sighted_growth + gained);
    } else if (!weigher->tally.hidden_pid) {
        weigher->sighted_used = weigher->used;
        weigher->sighted_growth = weigher->growth;
    }

    uint64_t now = clock_now();

    weigher->earliest = now + (now - began);
    weigher->latest = now + MAX(IDLE_PER_WALK * (now - began), LONGEST_SLEEP_US);
}

static bool exceeds_cap(const struct weigher *weigher, int64_t bytes)
{
    return bytes > 0 && (uint64_t)bytes > weigher->task->cap;
}

static bool is_over(struct weigher *weigher)
{
    for (int walks = 0; walks < 2; walks++) {
        walk(weigher);
        if (!exceeds_cap(weigher, weigher->growth))
            return false;
    }
    return true;
}

static bool is_walk_due(struct weigher *weigher, uint64_t now)
{
    int64_t used = tally_used(&weigher->tally);

    weigher->risen += MAX(used - weigher->used, 0);
    weigher->used = used;
    return now >= weigher->latest ||
           (now >= weigher->earliest && exceeds_cap(weigher, weigher->growth + weigher->risen));
}

static uint64_t safe_us(const struct weigher *weigher)
{
    uint64_t most = (uint64_t)MAX(weigher->growth + weigher->risen, 0), cap = weigher->task->cap;
    uint64_t room = cap - MIN(cap, most);

    /* While nothing is written it gets some slack, or resting near the cap would be costly. */
    if (weigher->risen == 0)
        room += cap / 8;
    return MIN(MAX(room / FILL_BYTES_PER_US, SHORTEST_SLEEP_US), LONGEST_SLEEP_US);
}

/* Returns when the cap is passed, or the supervisor has gone. */
static void serve(struct weigher *weigher, struct channel *supervisor)
{
    AUTO_LOOP struct loop loop = loop_new();

    while (!supervisor->ended) {
        channel_watch(supervisor, &loop, true);
        loop_wake_at(&loop, clock_now() + safe_us(weigher));
        loop_wait(&loop);
        channel_step(supervisor, &loop);

        struct frame frame;
        bool is_asked = channel_next(supervisor, &frame);

        if ((is_asked || is_walk_due(weigher, loop.now)) && is_over(weigher))
            return;
        /* Every question that has been read came before that walk. */
        for (; is_asked; is_asked = channel_next(supervisor, &frame))
            channel_send(supervisor, WEIGHER_WITHIN, frame.body, NULL);
    }
}

int weigher_main(void *context)
{
    const struct weigher_task *task = context;
    struct weigher weigher = {.task = task};
    struct channel supervisor;

    undo_forget_all();
    prctl(PR_SET_NAME, "sbxrun-weigher");
    if (setsid() < 0 || !fd_detach((const int[]){task->supervisor, task->proc}, 2))
        return EXIT_OWN_FAILURE;
    fd_raise_limit();
    tally_init(&weigher.tally, task);

    uint64_t began = clock_now();

    weigher.first = tally_walk(&weigher.tally);
    weigher.used = weigher.sighted_used = tally_used(&weigher.tally);
    weigher.latest = clock_now() + IDLE_PER_WALK * (clock_now() - began);
    channel_init(&supervisor, task->supervisor);
    channel_send(&supervisor, WEIGHER_READY, (struct span){"", 0}, NULL);
    serve(&weigher, &supervisor);
    channel_send(&supervisor, WEIGHER_OVER, (struct span){"", 0}, NULL);
    channel_flush(&supervisor, NEVER);
    return 0;
}
