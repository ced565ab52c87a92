#include "policy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    policy_reads_back((struct span){(const char *)data, size});
    return 0;
}
