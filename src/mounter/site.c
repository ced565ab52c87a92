#include "mounter/site.h"

#include "base/fd.h"
#include "supervisor/launch/tempdir.h"

#include <fcntl.h>

bool site_enter(struct site *site)
{
    if (site->temp < 0 && namespaces_enter(&site->namespaces))
        site->temp = open(site->temp_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return site->temp >= 0;
}

int site_mask(struct site *site, bool is_dir)
{
    int *mask = &site->masks[is_dir];

    if (*mask < 0)
        *mask = openat(site->temp, is_dir ? TEMP_EMPTY_DIR : TEMP_EMPTY_FILE,
                       O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (*mask < 0 || !namespaces_go(&site->namespaces, site->namespaces.host))
        return -1;
    return tree_copy(*mask, TREE_READ_ONLY);
}

bool site_attach(struct site *site, int tree, int place)
{
    return tree >= 0 && namespaces_go(&site->namespaces, site->namespaces.sandbox) &&
           tree_attach(tree, place);
}

bool site_replace_root(struct site *site, int top)
{
    fd_close(&site->root);
    site->root = top;
    return namespaces_go(&site->namespaces, site->namespaces.sandbox) && tree_pivot(top);
}
