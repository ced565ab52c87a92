#include "supervisor/launch/plan.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/process.h"
#include "base/stall.h"
#include "confine/ruleset.h"
#include "supervisor/launch/arguments.h"
#include "supervisor/launch/bwrap.h"
#include "supervisor/launch/host.h"
#include "supervisor/proxy_child.h"

#include <fcntl.h>
#include <unistd.h>

#define MOST_MOUNTS 30000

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

static bool plan_call(struct bwrap_call *call, const struct policy *policy,
                      const struct caller *caller, const struct strings *writable,
                      const struct mounts *mounts, const char *temp, struct error *err)
{
    if (!bwrap_find(caller, writable, &call->command, err))
        return false;
    arguments_build(mounts, policy, temp, &call->command);
    call->own_path = self_exe_find_path(mounts);
    return true;
}

bool plan_boot(struct bwrap_call *call, const struct policy *policy, const struct caller *caller,
               struct error *err)
{
    const struct host host = host_real();
    AUTO(rules_free) struct rules rules = {.policy = policy, .caller = caller, .host = &host};

    if (!rules_find_writable(&rules, err))
        return false;
    mounts_add(&rules.mounts, MOUNT_READ, RANK_DEFAULT, "/", "/", NULL);
    mounts_add(&rules.mounts, MOUNT_DEV, RANK_DEFAULT, "/dev", "", NULL);
    mounts_add(&rules.mounts, MOUNT_PROC, RANK_DEFAULT, "/proc", "", NULL);
    return plan_call(call, policy, caller, &rules.writable, &rules.mounts, NULL, err);
}

bool plan_whole(struct bwrap_call *call, const struct plan *plan, const struct policy *policy,
                const struct caller *caller, const struct tempdir *temp, struct error *err)
{
    return plan_call(call, policy, caller, &plan->view.writable, &plan->view.mounts, temp->path,
                     err);
}

void bwrap_call_free(struct bwrap_call *call)
{
    strings_free(&call->command);
    free_pointer(&call->own_path);
}

static bool plan_view(struct plan *plan, const struct policy *policy, const struct caller *caller,
                      const struct tempdir *temp, struct error *err)
{
    AUTO_RESOLVED struct resolved real_temp = {0};
    AUTO_STRINGS struct strings unwanted = {0};
    struct host host = host_real();

    strings_add(&unwanted,
                temp->parent_is_ours || temp->parent < 0 ? temp->parent_path : temp->path);
    /* Where Landlock cannot guard sockets, those that are bound now get a mask. */
    if (plan->setup.landlock < LANDLOCK_WITH_SOCKET_PATHS || (policy->permit & PERMIT_MOUNTS))
        if (!host_find_sockets(&unwanted, err))
            return false;
    if (!host.resolve(temp->path, &real_temp))
        return fail_errno(err, "%s", temp->path);
    host.temp = real_temp.path;
    host.unwanted = unwanted;

    /* Root has no capabilities inside, so it must look at the files without them. */
    if (caller->uid == 0 && !capabilities_use(false))
        return fail_errno(err, "cannot set capabilities aside");
    bool planned = view_plan(&plan->view, policy, caller, &host, err);

    if (caller->uid == 0 && !capabilities_use(true))
        return fail_errno(err, "cannot take capabilities up again");
    return planned;
}

/* The init checks that such a path is still the file that the rules looked at. */
static void expect_identity(struct setup *setup, const struct mount *mount)
{
    bool is_bind = mount_kinds[mount->kind].shows_host && mount->kind != MOUNT_OVERLAY;

    if (mount->inode && ((mount->rank == RANK_ASKED && is_bind) || mount->kind == MOUNT_HOME))
        setup->identities[setup->identity_count++] =
            (struct identity){xstrdup(mount->path), mount->device, mount->inode};
}

static bool is_shared(const struct view *view, const struct mount *mount)
{
    if (mount->kind == MOUNT_DIR)
        return mounts_find(&view->mounts, mount->path)->kind == MOUNT_MEMORY;
    return mount->kind == MOUNT_MEMORY && (mount->mode & S_ISVTX);
}

static void plan_setup(struct setup *setup, const struct policy *policy, const struct view *view)
{
    setup->procs = host_counts_procs_by_namespace() ? policy->procs : UNLIMITED;
    setup->file_size = policy->file_size;
    setup->permit = policy->permit;
    setup->named = policy->call.action == ACTION_START;
    setup->memory_capped = policy->memory != UNLIMITED;
    setup->job_filters = policy->explain && !setup->named;
    setup->is_root = getuid() == 0;
    setup->identities = xcalloc(view->mounts.count, sizeof(*setup->identities));
    strings_extend(&setup->sockets, &view->sockets);
    FOR_EACH_MOUNT (mount, &view->mounts) {
        if (mount_kinds[mount->kind].writable)
            strings_add(&setup->writable, mount->path);
        if (mount_kinds[mount->kind].in_memory)
            strings_add(&setup->in_memory, mount->path);
        if (mount->kind == MOUNT_DEV && mounts_find(&view->mounts, "/dev/shm") == mount)
            strings_add(&setup->shared, "/dev/shm");
        if (is_shared(view, mount))
            strings_add(&setup->shared, mount->path);
        if (mount->kind == MOUNT_HOME)
            strings_add(&setup->promised, mount->path);
        else
            expect_identity(setup, mount);
    }
    for (size_t i = 0; i < view->writable.count; i++) {
        const struct mount *mount = mounts_find(&view->mounts, view->writable.items[i]);

        /* In a directory of devices, it is the devices that are written. */
        bool is_device = mount->kind == MOUNT_DEVICE && !S_ISDIR(mount->mode);

        if ((mount->kind == MOUNT_WRITE || is_device) && strcmp(mount->path, mount->source) == 0)
            strings_add(&setup->promised, view->writable.items[i]);
    }
    if ((policy->scratch || policy->project) &&
        mounts_find(&view->mounts, view->scratch)->kind == MOUNT_WRITE)
        strings_add(&setup->promised, view->scratch);
}

bool plan_make(struct plan *plan, const struct policy *policy, const struct caller *caller,
               const struct tempdir *temp, struct error *err)
{
    int landlock = ruleset_version();

    *plan = (struct plan){.setup.landlock = (unsigned)MAX(landlock, 0)};
    if (landlock < 0)
        return fail_errno(err, "cannot ask the kernel about Landlock");
    if (!plan_view(plan, policy, caller, temp, err))
        return false;
    if (plan->view.mounts.count > MOST_MOUNTS)
        return fail(
            err,
            "the path options need %zu mounts, and the limit is %d; name their directories instead",
            plan->view.mounts.count, MOST_MOUNTS);
    if (!proxy_child_choose_port(policy, &plan->proxy_port, err))
        return false;
    FOR_EACH_MOUNT (mount, &plan->view.mounts) {
        if (mount->kind == MOUNT_OVERLAY) {
            strings_add(&plan->overlays, mount->path);
            strings_add(&plan->lowers, mount->source);
        }
    }
    plan_setup(&plan->setup, policy, &plan->view);
    plan->degraded = find_degraded(policy, plan->setup.landlock);

    const struct environment_facts facts = {.home = plan->view.home,
                                            .scratch = plan->view.scratch,
                                            .cache_is_writable = plan->view.cache_is_writable,
                                            .npm_is_writable = plan->view.npm_is_writable,
                                            .is_root = caller->uid == 0,
                                            .has_overlay = plan->overlays.count > 0,
                                            .proxy_port = plan->proxy_port};

    environment_init(&plan->environment, policy, &facts, caller->variables);
    return true;
}

/* Makes a directory and its parents, and has the init check that it is what was mounted. */
static bool make_source(struct plan *plan, const char *path, struct error *err)
{
    GUARD_STALL(path);
    AUTO_FD int root = open("/", O_PATH | O_CLOEXEC);
    AUTO_FD int dir = root < 0 ? -1 : dir_make_beneath(root, path);
    struct stat made;

    if (dir < 0 || fstat(dir, &made) < 0)
        return fail(err, "cannot make the directory %s (%m); name another", path);
    FOR_EACH_MOUNT (mount, &plan->view.mounts) {
        if (mount_kinds[mount->kind].writable && strcmp(mount->source, path) == 0) {
            mount->mode = made.st_mode;
            mount->device = made.st_dev;
            mount->inode = made.st_ino;
            expect_identity(&plan->setup, mount);
        }
    }
    return true;
}

static bool fill_tempdir(const struct plan *plan, const struct tempdir *temp)
{
    GUARD_STALL(temp->path);
    const struct mounts *mounts = &plan->view.mounts;
    bool hides = false;

    FOR_EACH_MOUNT (mount, mounts) {
        AUTO_FREE char *name = mount->stand_in ? xasprintf(TEMP_STAND_IN, mount->stand_in) : NULL;

        hides |= mount->kind == MOUNT_HIDE;
        if (name && !tempdir_make_file(temp, name, plan->view.stand_ins.items[mount->stand_in - 1]))
            return false;
    }
    if (hides && !tempdir_make_masks(temp))
        return false;
    for (size_t i = 0; i < plan->lowers.count; i++)
        if (!tempdir_make_layers(temp, i, plan->lowers.items[i]))
            return false;
    if (plan->overlays.count > 0 && getuid() == 0)
        return tempdir_make_file(temp, TEMP_PRIVATE "/" APT_CONFIG_NAME, APT_CONFIG_TEXT);
    return true;
}

/* A home that has one keeps it, and whatever else has that name is not followed. */
static void copy_gitconfig(const struct view *view)
{
    GUARD_STALL(view->home_source);
    AUTO_FD int root = open("/", O_PATH | O_CLOEXEC);
    AUTO_FD int home = dir_open_beneath(root, view->home_source, O_PATH | O_DIRECTORY);
    AUTO_FD int fd =
        openat(home, ".gitconfig", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd >= 0 && !fd_write_all(fd, view->gitconfig, strlen(view->gitconfig)))
        unlinkat(home, ".gitconfig", 0);
}

bool plan_prepare(struct plan *plan, const struct tempdir *temp, struct error *err)
{
    if (!fill_tempdir(plan, temp))
        return fail_errno(err, "cannot make files in %s", temp->path);
    for (size_t i = 0; i < plan->view.to_make.count; i++)
        if (!make_source(plan, plan->view.to_make.items[i], err))
            return false;
    if (plan->view.gitconfig)
        copy_gitconfig(&plan->view);
    return true;
}

static bool is_replaced(const struct mount *mount)
{
    GUARD_STALL(mount->source);
    struct stat now;

    return lstat(mount->source, &now) < 0 || now.st_ino != mount->inode;
}

bool plan_is_stale(const struct plan *plan)
{
    FOR_EACH_MOUNT (mount, &plan->view.mounts)
        if (mount->inode && !mount_kinds[mount->kind].is_private && is_replaced(mount))
            return true;
    return false;
}

void plan_free(struct plan *plan)
{
    view_free(&plan->view);
    environment_free(&plan->environment);
    setup_free(&plan->setup);
    strings_free(&plan->overlays);
    strings_free(&plan->lowers);
}
