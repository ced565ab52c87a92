#include "policy/stand_ins.h"

#include "base/alloc.h"
#include "policy/endpoint.h"

#include <strings.h>

#define LARGEST_FILE (16 * MIB)
#define MOST_SSH_FILES 100
#define OWN_ADDRESS "127.0.1.1"
#define BLANKS " \t\r"

/* Writes the copy of a file's text, which it may spoil. False if none is needed. */
typedef bool rewriter(const struct rules *rules, char *text, struct buf *copy);

static void replace(struct rules *rules, const char *path, rewriter *rewrite)
{
    AUTO_RESOLVED struct resolved found = {0};
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf copy = {0};

    buf_puts(&text, "");
    if (!rules_find(rules, path, &found) || !rules->host->read(found.path, LARGEST_FILE, &text) ||
        !rewrite(rules, text.data, &copy))
        return;

    size_t stand_in = rules_add_stand_in(rules, buf_text(&copy));

    mounts_add(&rules->mounts, MOUNT_FILE, RANK_IMPLIED, found.path, found.path, &found.stat)
        ->stand_in = stand_in;
    rules_add_links(rules, RANK_IMPLIED, &found);
}

/* Copies the lines of /etc/passwd or /etc/group but those for this id. True if there was one. */
static bool copy_others(char *text, unsigned id, struct buf *copy)
{
    bool has_id = false;

    for (char *line; (line = strsep(&text, "\n"));) {
        unsigned other;
        const char *password = strchr(line, ':');
        const char *number = password ? strchr(password + 1, ':') : NULL;

        other = number ? (unsigned)strtoul(number + 1, NULL, 10) : ~id;
        has_id |= other == id;
        if (other != id && *line)
            buf_printf(copy, "%s\n", line);
    }
    return has_id;
}

/* Java and ssh take the home from here, and not from $HOME. */
static bool rewrite_passwd(const struct rules *rules, char *text, struct buf *copy)
{
    const struct caller *caller = rules->caller;
    const char *home =
        rules->home_source || !caller->account_home ? rules->home : caller->account_home;

    copy_others(text, caller->uid, copy);
    buf_printf(copy, "%s:x:%u:%u::%s:%s\n", caller->name ? caller->name : "sandbox",
               (unsigned)caller->uid, (unsigned)caller->gid, home,
               caller->shell ? caller->shell : "/bin/sh");
    return !strpbrk(home, ":\n");
}

static bool rewrite_group(const struct rules *rules, char *text, struct buf *copy)
{
    bool has_it = copy_others(text, rules->caller->gid, copy);

    buf_printf(copy, "%s:x:%u:\n", rules->caller->group, (unsigned)rules->caller->gid);
    return !has_it;
}

static bool has_word(const char *words, const char *word)
{
    for (size_t len; *(words += strspn(words, BLANKS)) && *words != '#'; words += len) {
        len = strcspn(words, BLANKS "#");
        if (len == strlen(word) && strncasecmp(words, word, len) == 0)
            return true;
    }
    return false;
}

/* Whether the resolver is to answer for a name. Loopback ports are forwarded instead. */
static bool is_allowed(const struct rules *rules, struct span name)
{
    struct endpoint host;

    return endpoint_parse(name, &host) && !endpoint_is_loopback(&host) &&
           endpoint_is_allowed(&rules->policy->allow_host, &host);
}

static void copy_names(const struct rules *rules, const char *names, struct buf *copy)
{
    for (size_t len; *(names += strspn(names, BLANKS)) && *names != '#'; names += len) {
        len = strcspn(names, BLANKS "#");
        if (!is_allowed(rules, (struct span){names, len}))
            buf_printf(copy, " %.*s", (int)len, names);
    }
    buf_putc(copy, '\n');
}

/*
 * The machine's own name must lead to an address that the sandbox has. And with a resolver, no
 * line may lead a client past it.
 */
static bool rewrite_hosts(const struct rules *rules, char *text, struct buf *copy)
{
    const char *machine = rules->caller->machine;
    bool has_resolver = policy_wants_proxy(rules->policy), has_ours = false, has_moved = false;

    for (char *line; (line = strsep(&text, "\n"));) {
        const char *address = line + strspn(line, BLANKS);
        size_t len = strcspn(address, BLANKS "#");
        bool is_ours = has_word(address + len, machine);
        bool is_local = starts_with(address, "127.") || has_word(address, "::1");

        if (len == 0 || (has_resolver && !is_local && !is_ours))
            continue;
        if (is_ours && !is_local)
            buf_puts(copy, OWN_ADDRESS);
        else
            buf_add(copy, address, len);
        copy_names(rules, address + len, copy);
        has_ours |= is_ours && !has_word(address, "::1");
        has_moved |= is_ours && !is_local;
    }
    if (!has_ours) {
        buf_puts(copy, OWN_ADDRESS);
        copy_names(rules, machine, copy);
    }
    return has_resolver || has_moved || !has_ours;
}

/* "search ." keeps the machine's own domain from being tried too. */
/* NOLINTNEXTLINE(readability-non-const-parameter): it is a rewriter. */
static bool rewrite_resolv_conf(const struct rules *rules, char *text, struct buf *copy)
{
    (void)rules, (void)text;
    buf_puts(copy, "nameserver 127.0.0.1\nsearch .\n");
    return true;
}

static bool rewrite_nsswitch(const struct rules *rules, char *text, struct buf *copy)
{
    bool lacks_dns = false;

    (void)rules;
    for (char *line; (line = strsep(&text, "\n"));) {
        bool is_for_hosts = starts_with(line, "hosts:");

        lacks_dns |= is_for_hosts && !has_word(line + strlen("hosts:"), "dns");
        buf_printf(copy, "%s\n", is_for_hosts ? "hosts: files dns" : line);
    }
    return lacks_dns;
}

static bool copy_as_it_is(const struct rules *rules, char *text, struct buf *copy)
{
    (void)rules;
    buf_puts(copy, text);
    return true;
}

static void find_ssh_includes(const struct rules *rules, const char *path, struct strings *files)
{
    AUTO_BUF struct buf text = {0};
    AUTO_STRINGS struct strings locked = {0};

    if (!rules->host->read(path, LARGEST_FILE, &text))
        return;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, BLANKS);
        if (strcasecmp(strsep(&line, BLANKS "="), "include") != 0)
            continue;
        for (const char *word; (word = strsep(&line, BLANKS "=\"")) && *word != '#';) {
            AUTO_FREE char *pattern = path_tidy("/etc/ssh", word);

            if (*word)
                rules->host->expand(pattern, files, &locked);
        }
    }
}

/* ssh refuses an included file of another user's, and inside, root's files seem to be nobody's. */
static void copy_ssh_includes(struct rules *rules)
{
    AUTO_STRINGS struct strings files = {0};

    find_ssh_includes(rules, "/etc/ssh/ssh_config", &files);
    for (size_t i = 0; i < MIN(files.count, MOST_SSH_FILES); i++) {
        replace(rules, files.items[i], copy_as_it_is);
        find_ssh_includes(rules, files.items[i], &files);
    }
}

static bool has_its_account_home(const struct rules *rules)
{
    AUTO_RESOLVED struct resolved found = {0};

    if (!rules->caller->account_home || !rules->host->resolve(rules->caller->account_home, &found))
        return false;
    FOR_EACH_MOUNT (home, &rules->homes)
        if (strcmp(home->path, found.path) == 0)
            return true;
    return false;
}

void stand_ins_add(struct rules *rules)
{
    const struct policy *policy = rules->policy;
    const struct caller *caller = rules->caller;

    /* The name services that know such an account are out of reach inside. */
    if (caller->group)
        replace(rules, "/etc/group", rewrite_group);
    if (caller->group || (rules->home_source && !has_its_account_home(rules)))
        replace(rules, "/etc/passwd", rewrite_passwd);
    if (!policy->net && caller->machine)
        replace(rules, "/etc/hosts", rewrite_hosts);
    if (policy_wants_proxy(policy)) {
        replace(rules, "/etc/resolv.conf", rewrite_resolv_conf);
        replace(rules, "/etc/nsswitch.conf", rewrite_nsswitch);
    }
    if (caller->uid != 0 && (policy->net || policy_wants_proxy(policy)))
        copy_ssh_includes(rules);
}
