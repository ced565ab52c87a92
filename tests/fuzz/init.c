#include "proto.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_message((struct span){(const char *)data, size}, init_reads_back);
    return 0;
}
