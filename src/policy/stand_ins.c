#include "policy/stand_ins.h"

#include "base/alloc.h"

#include <strings.h>

#define LARGEST_FILE (16 * MIB)
#define MOST_SSH_FILES 100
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

/* The machine's own name must lead to an address that the sandbox has. */
static bool rewrite_hosts(const struct rules *rules, char *text, struct buf *copy)
{
    const char *machine = rules->caller->machine;
    bool is_local = false, is_foreign = false;

    for (char *line; (line = strsep(&text, "\n"));) {
        const char *address = line + strspn(line, BLANKS);
        const char *names = address + strcspn(address, BLANKS "#");
        bool is_ours = has_word(names, machine);

        is_local |= is_ours && starts_with(address, "127.");
        if (is_ours && !starts_with(address, "127.") && !has_word(address, "::1")) {
            is_foreign = true;
            buf_printf(copy, "127.0.1.1%s\n", names);
        } else if (*line) {
            buf_printf(copy, "%s\n", line);
        }
    }
    if (!is_local && !is_foreign)
        buf_printf(copy, "127.0.1.1 %s\n", machine);
    return is_foreign || !is_local;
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
    if (caller->uid != 0 && (policy->net || policy_wants_proxy(policy)))
        copy_ssh_includes(rules);
}
