/* The list of saved changes, which anybody may have written. */
#include "property.h"

#include "base/path.h"
#include "changes/manifest.h"

static void check(struct buf *text)
{
    AUTO(manifest_free) struct manifest first = {0};
    AUTO(manifest_free) struct manifest second = {0};
    AUTO_BUF struct buf again = {0};
    struct error err;

    if (!manifest_parse(text, &first, &err))
        return;
    manifest_format(&first, &again);
    REQUIRE(manifest_parse(&again, &second, &err) && second.count == first.count);
    for (size_t i = 0; i < first.count; i++) {
        const char *path = first.items[i].path;

        REQUIRE(path[0] == '/' && !ends_with(path, "/") && !ends_with(path, "/.."));
        REQUIRE(!strstr(path, "//") && !strstr(path, "/../") && !strstr(path, "/./"));
        REQUIRE(manifest_find(&second, path) == &second.items[i]);
        REQUIRE(file_state_is_same(&first.items[i].after, &second.items[i].after));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf raw = {0};
    AUTO_BUF struct buf summed = {0};
    char sum[SUM_SIZE];

    buf_add(&raw, data, size);
    check(&raw);
    /* No fuzzer would find the last line. */
    buf_add(&summed, data, size);
    buf_printf(&summed, "end %s\n", SHA256Data(data, size, sum));
    check(&summed);
    return 0;
}
