#include "sys/pattern.h"

#include "sys/alloc.h"
#include "sys/dir.h"
#include "sys/fd.h"
#include "sys/path.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static bool add_matches(const char *dir, const char *name, struct strings *matches,
                        struct strings *locked)
{
    int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct dir_reader reader;

    if (fd < 0) {
        int cause = errno;

        if (cause == EACCES && file_is_own(dir))
            strings_add(locked, dir);
        return path_is_unreachable(cause);
    }
    dir_start(&reader, fd);
    for (const char *entry; (entry = dir_next(&reader));)
        if (fnmatch(name, entry, FNM_PERIOD) == 0)
            strings_adopt(matches, path_join(dir, entry));
    fd_close(&fd);
    return !reader.failed;
}

bool pattern_expand(const char *pattern, struct strings *paths)
{
    char *names = xstrdup(pattern), *rest = names + 1;
    struct strings found = {0};
    bool ok = true;

    strings_add(&found, "/");
    for (const char *name; ok && (name = strsep(&rest, "/"));) {
        struct strings deeper = {0};

        for (size_t i = 0; ok && i < found.count; i++) {
            strings_adopt(&deeper, path_join(found.items[i], name));
            ok = !strpbrk(name, "*?[\\") || add_matches(found.items[i], name, &deeper, paths);
        }
        strings_free(&found);
        found = deeper;
    }
    strings_extend(paths, &found);
    strings_free(&found);
    free(names);
    return ok;
}
