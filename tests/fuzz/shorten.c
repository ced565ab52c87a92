#include "shorten.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct trial trial;

    trial_init(&trial, (struct span){(const char *)data, size});
    cap_holds(&trial);
    marker_is_exact(&trial);
    chunks_and_skips_change_nothing(&trial);
    shortening_twice_changes_nothing(&trial);
    report_fits(&trial);
    result_is_json(&trial);
    json_keeps_text(&trial);
    live_cap_holds(&trial);
    events_are_json(&trial);
    trial_free(&trial);
    return 0;
}
