/* Git's configuration and index, which an earlier command may have written. */
#include "property.h"

#include "base/alloc.h"
#include "policy/git_files.h"

#include <limits.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_STRINGS struct strings values = {0};
    AUTO_STRINGS struct strings paths = {0};

    git_config_values(text, "core", "hookspath", &values);
    for (size_t i = 0; i < values.count; i++)
        REQUIRE(values.items[i][0] && strlen(values.items[i]) < size);
    git_index_submodules((struct span){(const char *)data, size}, 20, &paths);
    for (size_t i = 0; i < paths.count; i++)
        REQUIRE(strlen(paths.items[i]) < PATH_MAX);
    return 0;
}
