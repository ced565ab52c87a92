#include "mounter/site.h"

#include "base/alloc.h"
#include "base/fd.h"

#include <fcntl.h>

bool site_enter(struct site *site)
{
    if (site->temp < 0 && namespaces_enter(&site->namespaces))
        site->temp = open(site->temp_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return site->temp >= 0;
}

int site_mask(struct site *site, const struct mount *mount, bool is_dir)
{
    AUTO_FREE char *name = mount_mask_name(mount, is_dir);
    AUTO_FD int mask = openat(site->temp, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    if (mask < 0 || !namespaces_go(&site->namespaces, site->namespaces.host))
        return -1;
    return tree_copy(mask, TREE_READ_ONLY);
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
