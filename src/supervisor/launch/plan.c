#include "supervisor/launch/plan.h"

#include "base/alloc.h"
#include "base/capabilities.h"
#include "base/kernel.h"
#include "base/path.h"
#include "supervisor/launch/bwrap.h"
#include "supervisor/proxy_child.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* bwrap refuses more than 9000, and a few are still to come. */
#define MOST_ARGUMENTS 8990

/* Where Landlock cannot guard sockets, those that are bound now get a mask. */
static bool find_host_sockets(struct strings *paths, struct error *err)
{
    struct buf table = {0};
    bool ok = file_read_all(AT_FDCWD, "/proc/net/unix", &table) || errno == ENOENT ||
              fail_errno(err, "cannot list the host's sockets");

    for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
        const char *path = strstr(line, " /");
        struct stat found;

        if (path && !strings_has(paths, path + 1) && stat(path + 1, &found) == 0 &&
            S_ISSOCK(found.st_mode))
            strings_add(paths, path + 1);
    }
    buf_free(&table);
    return ok;
}

static unsigned find_degraded(const struct policy *policy, unsigned landlock)
{
    bool guards_files = !(policy->permit & PERMIT_MOUNTS);
    unsigned degraded = 0;

    if (guards_files && landlock < LANDLOCK_WITH_SOCKET_PATHS)
        degraded |= DEGRADED_UNIX_SOCKETS;
    if (guards_files && landlock < LANDLOCK_WITH_RENAMES)
        degraded |= DEGRADED_FIFOS;
    if (policy->net && landlock < LANDLOCK_WITH_SCOPES)
        degraded |= DEGRADED_ABSTRACT_SOCKETS;
    return degraded;
}

static bool plan_view(struct plan *plan, const struct policy *policy, const struct caller *caller,
                      const struct tempdir *temp, struct error *err)
{
    char *private = path_join(temp->path, TEMP_PRIVATE);
    struct surroundings surroundings = {.temp = private};
    bool ok = true;

    strings_add(&surroundings.unwanted,
                temp->parent_is_ours || temp->parent < 0 ? temp->parent_path : temp->path);
    if (plan->setup.landlock < LANDLOCK_WITH_SOCKET_PATHS || (policy->permit & PERMIT_MOUNTS))
        ok = find_host_sockets(&surroundings.unwanted, err);
    /* bwrap cannot mask what root reaches only by a capability, and the command cannot read it. */
    ok = ok && (getuid() != 0 || capabilities_use(false) ||
                fail_errno(err, "cannot set capabilities aside"));
    ok = ok && view_plan(&plan->view, policy, caller, &surroundings, err);
    plan->own_path = ok ? self_exe_find_path(&plan->view.mounts) : NULL;
    if (getuid() == 0 && !capabilities_use(true))
        ok = fail_errno(err, "cannot take capabilities up again");
    strings_free(&surroundings.unwanted);
    free(private);
    return ok;
}

static void plan_setup(struct setup *setup, const struct policy *policy, const struct view *view)
{
    setup->procs = kernel_counts_procs_by_namespace() ? policy->procs : UNLIMITED;
    setup->file_size = policy->file_size;
    setup->permit = policy->permit;
    setup->shared = policy->call.action == ACTION_START;
    setup->memory_capped = policy->memory != UNLIMITED;
    setup->is_root = getuid() == 0;
    setup->identities = xcalloc(view->mounts.count, sizeof(*setup->identities));
    strings_extend(&setup->sockets, &view->sockets);
    for (const struct mount *mount = view->mounts.items;
         mount < view->mounts.items + view->mounts.count; mount++) {
        if (mount_is_writable(mount))
            strings_add(&setup->writable, mount->path);
        if (mount->kind == MOUNT_MEMORY || mount->kind == MOUNT_DEV)
            strings_add(&setup->in_memory, mount->path);
        if (mount->rank == RANK_ASKED && mount->inode && mount_shows_host(mount) &&
            mount->kind != MOUNT_OVERLAY)
            setup->identities[setup->identity_count++] =
                (struct identity){xstrdup(mount->path), mount->device, mount->inode};
    }
    for (size_t i = 0; i < view->writable.count; i++) {
        const struct mount *mount = mounts_find(&view->mounts, view->writable.items[i]);

        if ((mount->kind == MOUNT_WRITE || mount->kind == MOUNT_DEVICE) &&
            strcmp(mount->path, mount->source) == 0)
            strings_add(&setup->promised, view->writable.items[i]);
    }
    if (policy->scratch && mounts_find(&view->mounts, view->scratch)->kind == MOUNT_WRITE)
        strings_add(&setup->promised, view->scratch);
}

bool plan_make(struct plan *plan, const struct policy *policy, const struct caller *caller,
               const struct tempdir *temp, struct error *err)
{
    int landlock = kernel_landlock_version();

    *plan = (struct plan){.setup.landlock = (unsigned)MAX(landlock, 0)};
    if (landlock < 0)
        return fail_errno(err, "cannot ask the kernel about Landlock");
    if (!plan_view(plan, policy, caller, temp, err) ||
        !bwrap_find(&plan->view.writable, &plan->command, err) ||
        !proxy_child_choose_port(policy, &plan->proxy_port, err))
        return false;
    arguments_build(&plan->view, policy, temp->path, &plan->command, &plan->props);
    if (plan->command.count > MOST_ARGUMENTS)
        return fail(err,
                    "the path options need %zu mounts, and bwrap takes under 3000; name their "
                    "directories instead",
                    plan->view.mounts.count);
    plan_setup(&plan->setup, policy, &plan->view);
    plan->degraded = find_degraded(policy, plan->setup.landlock);

    const struct environment_facts facts = {caller->home,
                                            plan->view.scratch,
                                            plan->view.cache_is_writable,
                                            plan->view.npm_is_writable,
                                            getuid() == 0,
                                            plan->props.overlays.count > 0,
                                            plan->proxy_port};

    environment_init(&plan->environment, policy, &facts, environ);
    return true;
}

static bool make_dir(int parent, const char *name)
{
    return mkdirat(parent, name, S_IRWXU) == 0 || errno == EEXIST;
}

static bool make_scratch(const char *scratch, struct error *err)
{
    char *path = xstrdup(scratch);
    bool ok = true;

    for (char *slash = path; ok && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        ok = access(path, F_OK) == 0 || make_dir(AT_FDCWD, path);
    }
    ok = (ok && make_dir(AT_FDCWD, scratch)) ||
         fail_errno(err, "--scratch %s: cannot make it", scratch);
    free(path);
    return ok;
}

static bool make_file(int parent, const char *name, const char *text)
{
    int fd = openat(parent, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool ok = fd >= 0 && fd_write_all(fd, text, strlen(text));

    fd_close(&fd);
    return ok;
}

/* An overlay's top shows the mode of its upper directory. */
static bool make_layers(int parent, size_t number, const char *lower)
{
    char upper[32], work[32];
    struct stat found;

    snprintf(upper, sizeof(upper), TEMP_UPPER, number);
    snprintf(work, sizeof(work), TEMP_WORK, number);
    return stat(lower, &found) == 0 && make_dir(parent, upper) && make_dir(parent, work) &&
           fchmodat(parent, upper, (found.st_mode & ALLPERMS) | S_IRWXU, 0) == 0;
}

bool plan_prepare(const struct plan *plan, const struct tempdir *temp, struct error *err)
{
    const struct props *props = &plan->props;
    int dir = temp->lockdir.fd;
    bool ok = (!props->empty_dir || tempdir_make_mask(temp, true)) &&
              (!props->empty_file || tempdir_make_mask(temp, false));

    for (size_t i = 0; ok && i < props->lowers.count; i++)
        ok = make_layers(dir, i, props->lowers.items[i]);
    if (ok && props->overlays.count > 0 && getuid() == 0)
        ok = make_file(dir, TEMP_PRIVATE "/" APT_CONFIG_NAME, APT_CONFIG_TEXT);
    if (!ok)
        return fail_errno(err, "cannot make files in %s", temp->path);
    return !plan->view.missing_scratch || make_scratch(plan->view.missing_scratch, err);
}

bool plan_equals(const struct plan *a, const struct plan *b)
{
    bool same =
        a->command.count == b->command.count && a->setup.identity_count == b->setup.identity_count;

    for (size_t i = 0; same && i < a->command.count; i++)
        same = strcmp(a->command.items[i], b->command.items[i]) == 0;
    for (size_t i = 0; same && i < a->setup.identity_count; i++)
        same = a->setup.identities[i].inode == b->setup.identities[i].inode &&
               a->setup.identities[i].device == b->setup.identities[i].device;
    return same;
}

void plan_free(struct plan *plan)
{
    view_free(&plan->view);
    environment_free(&plan->environment);
    setup_free(&plan->setup);
    strings_free(&plan->command);
    props_free(&plan->props);
    free(plan->own_path);
}
