#include "terminal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = {(const char *)data, size};

    treatment_ignores_chunks(input);
    treating_twice_changes_nothing(input);
    treatment_leaves_no_control(input);
    return 0;
}
