#include "proxy/confine.h"

#include "base/alloc.h"
#include "base/process.h"
#include "confine/ruleset.h"
#include "confine/seccomp.h"
#include "proto/init.h"
#include "proxy/allowlist.h"

#include <grp.h>
#include <libgen.h>
#include <sys/fsuid.h>
#include <unistd.h>

#define NOBODY 65534
#define READ (ACCESS_READ_FILE | ACCESS_READ_DIR)
#define CONNECT ACCESS_RESOLVE_UNIX

/* How the names of the variables begin that the resolver reads. */
static const char *const resolver_variables[] = {
    "HOSTALIASES=", "LOCALDOMAIN=", "RES_OPTIONS=", "RESOLV_", "SYSTEMD_NSS_RESOLVE_"};

/* A rule holds an inode. These are directories, so that a file that is replaced stays readable. */
static const struct {
    const char *path;
    uint64_t access;
} lookup_paths[] = {
    {"/etc", ACCESS_READ_FILE},
    /* NSS modules, which are loaded at the first lookup, and their libraries. */
    {"/lib", ACCESS_READ_FILE},
    {"/lib64", ACCESS_READ_FILE},
    {"/usr/lib", ACCESS_READ_FILE},
    {"/usr/lib64", ACCESS_READ_FILE},
    {"/usr/local/lib", ACCESS_READ_FILE},
    {"/gnu/store", ACCESS_READ_FILE},
    {"/nix/store", ACCESS_READ_FILE},
    /* Where resolv.conf may come to point. */
    {"/run/NetworkManager", ACCESS_READ_FILE},
    {"/run/connman", ACCESS_READ_FILE},
    {"/run/netconfig", ACCESS_READ_FILE},
    {"/run/resolvconf", ACCESS_READ_FILE},
    /* What the modules ask. D-Bus is left out, since it would start programs. */
    {"/proc/sys/net/ipv6", ACCESS_READ_FILE},
    {"/run/avahi-daemon", ACCESS_READ_FILE | CONNECT},
    {"/run/nslcd", ACCESS_READ_FILE | CONNECT},
    {"/run/systemd/resolve", ACCESS_READ_FILE | CONNECT},
    {"/var/lib/libvirt/dnsmasq", READ},
    {"/var/lib/sss/mc", ACCESS_READ_FILE},
    {"/var/lib/sss/pipes", ACCESS_READ_FILE | CONNECT},
    {"/var/run/nscd", ACCESS_READ_FILE | CONNECT},
};

/* Each of these may be a symlink to anywhere. */
static const char *const lookup_files[] = {"/etc/gai.conf", "/etc/host.conf", "/etc/hosts",
                                           "/etc/nsswitch.conf", "/etc/resolv.conf"};

static bool is_for_resolver(const char *variable)
{
    for (size_t i = 0; i < COUNT(resolver_variables); i++)
        if (starts_with(variable, resolver_variables[i]))
            return true;
    return false;
}

/* unsetenv would leave the text in memory. */
static void erase_variables(void)
{
    char **kept = environ;

    for (char **each = environ; *each; each++) {
        if (is_for_resolver(*each))
            *kept++ = *each;
        else
            explicit_bzero(*each, strlen(*each));
    }
    *kept = NULL;
}

/*
 * Even without capabilities, root owns the secrets in /etc and the sockets of its daemons. So it
 * opens files as nobody, except in a container that has no such user or lets it become no other.
 */
static bool give_up_roots_files(void)
{
    if (getuid() != 0)
        return true;
    if (setgroups(0, NULL) < 0 && errno != EPERM)
        return false;
    setfsgid(NOBODY);
    setfsuid(NOBODY);
    return true;
}

/* What is absent or out of reach gets no rule, and so stays denied. */
static bool allow_if_there(int ruleset, const char *path, uint64_t access, struct error *err)
{
    return ruleset_allow(ruleset, path, access, err) || errno == ENOENT || errno == ENOTDIR ||
           errno == EACCES;
}

static bool allow_symlink_target(int ruleset, const char *path, struct error *err)
{
    AUTO_FREE char *target = realpath(path, NULL);

    if (!target)
        return true;
    bool is_in_root = strrchr(target, '/') == target;

    return allow_if_there(ruleset, is_in_root ? target : dirname(target), ACCESS_READ_FILE, err);
}

static struct ruleset all_that_is_handled(int version)
{
    struct ruleset handled = {.files = ACCESS_EXECUTE | READ | ACCESS_WRITE_FILE |
                                       ACCESS_MAKE_AND_REMOVE};

    if (version >= LANDLOCK_WITH_TRUNCATION)
        handled.files |= ACCESS_TRUNCATE;
    if (version >= LANDLOCK_WITH_SCOPES)
        handled.scopes = SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS;
    if (version >= LANDLOCK_WITH_SOCKET_PATHS)
        handled.files |= CONNECT;
    return handled;
}

static bool restrict_files(struct error *err)
{
    const char *aliases = getenv("HOSTALIASES");
    int version = ruleset_version();

    if (version < 0)
        return fail_errno(err, "cannot ask for Landlock's version");
    if (version == 0)
        return true;
    const struct ruleset handled = all_that_is_handled(version);
    AUTO_FD int ruleset = ruleset_create(&handled, err);

    if (ruleset < 0)
        return false;
    for (size_t i = 0; i < COUNT(lookup_paths); i++)
        if (!allow_if_there(ruleset, lookup_paths[i].path, lookup_paths[i].access & handled.files,
                            err))
            return false;
    for (size_t i = 0; i < COUNT(lookup_files); i++)
        if (!allow_symlink_target(ruleset, lookup_files[i], err))
            return false;
    if (aliases && !allow_if_there(ruleset, aliases, ACCESS_READ_FILE, err))
        return false;
    return ruleset_enforce(ruleset, err);
}

bool confine_proxy(struct error *err)
{
    erase_variables();
    if (!give_up_roots_files())
        return fail_errno(err, "cannot leave root's groups");
    /* This also sets no_new_privs. */
    if (!capabilities_drop())
        return fail_errno(err, "cannot drop capabilities");
    if (!restrict_files(err))
        return false;
    if (!seccomp_install_allowlist(proxy_allowlist, proxy_allowlist_count))
        return fail_errno(err, "cannot install the seccomp filter");
    return true;
}
