#include "base/path.h"

#include "base/alloc.h"
#include "base/buf.h"

static size_t length_as_prefix(const char *dir)
{
    return strcmp(dir, "/") == 0 ? 0 : strlen(dir);
}

bool path_within(const char *path, const char *dir)
{
    size_t len = length_as_prefix(dir);

    return strncmp(path, dir, len) == 0 && (path[len] == '/' || path[len] == '\0');
}

const char *path_within_any(const char *path, const struct strings *dirs)
{
    for (size_t i = 0; i < dirs->count; i++)
        if (path_within(path, dirs->items[i]))
            return dirs->items[i];
    return NULL;
}

bool path_is_same(const char *path, const char *other)
{
    return path && other && strcmp(path, other) == 0;
}

/* The end of a path sorts first, and a slash before any other byte. */
static int weight(char byte)
{
    if (byte == '/')
        return 1;
    return byte ? (unsigned char)byte + 1 : 0;
}

int path_compare(const char *a, const char *b)
{
    for (; *a && *a == *b; a++, b++)
        ;
    return weight(*a) - weight(*b);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

bool path_is_missing(int cause)
{
    return cause == ENOENT || cause == ENOTDIR || cause == ELOOP;
}

char *path_join(const char *dir, const char *name)
{
    return xasprintf("%.*s/%s", (int)length_as_prefix(dir), dir, name);
}

char *path_parent(const char *path)
{
    size_t len = (size_t)(path_name(path) - path);

    return len == 0 ? xstrdup(".") : xstrndup(path, MAX(len - 1, 1));
}

char *path_move(const char *path, const char *from, const char *to)
{
    const char *rest = path + length_as_prefix(from);

    return rest[0] && rest[1] ? path_join(to, rest + 1) : xstrdup(to);
}

char *path_tidy(const char *base, const char *path)
{
    struct buf out = {0};
    bool in_base = path[0] != '/';

    if (in_base)
        buf_add(&out, base, length_as_prefix(base));
    while (*(path += strspn(path, "/"))) {
        size_t len = strcspn(path, "/");
        bool up = len == 2 && strncmp(path, "..", 2) == 0;
        const char *slash = strrchr(buf_text(&out), '/');

        if (up && in_base && (slash || out.len == 0)) {
            buf_truncate(&out, slash ? (size_t)(slash - buf_text(&out)) : 0);
        } else if (len != 1 || path[0] != '.') {
            buf_printf(&out, "/%.*s", (int)len, path);
            in_base = false;
        }
        path += len;
    }
    if (out.len == 0)
        buf_putc(&out, '/');
    return out.data;
}

bool resolved_is_trusted(const struct resolved *found, const struct strings *writable,
                         struct error *err)
{
    for (size_t i = 0; i < found->links.count; i++) {
        const char *dir = path_within_any(found->links.items[i], writable);

        if (dir)
            return fail(err,
                        "%s is a symlink beneath the writable %s, where an earlier command may "
                        "have planted it; remove it, or name the real path",
                        found->links.items[i], dir);
    }
    return true;
}

void resolved_free(struct resolved *found)
{
    strings_free(&found->links);
    strings_free(&found->targets);
}
