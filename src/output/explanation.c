#include "output/explanation.h"

#include "base/path.h"
#include "base/utf8.h"
#include "policy/command.h"

#include <inttypes.h>

#define LONGEST_ALIGNED 44
#define MOST_VARIABLES 200

static void add_row(const struct block *block, size_t width, struct buf *out)
{
    AUTO_BUF struct buf target = {0};

    utf8_add_printable(&target, block->target);
    buf_printf(out, "  %-7s  %-*s  ", block_action_name(block->action), (int)width,
               buf_text(&target));
    utf8_add_printable(out, block->reason);
    if (block->count > 1)
        buf_printf(out, " (%" PRIu64 " times)", block->count);
    if (block->caution && block->allow.count > 0) {
        buf_printf(out, "\n           caution, %s: ", block->caution);
        command_quote(&block->allow, out);
    } else if (block->allow.count == 0 && block->weight != BLOCK_ROUTINE) {
        buf_puts(out, "; no option to add");
    }
    buf_putc(out, '\n');
}

static void add_table(const struct blocked *blocked, size_t rows, struct buf *out)
{
    size_t width = 0;

    buf_puts(out, blocked->count ? "sbxrun: the sandbox blocked:\n"
                                 : "sbxrun: the sandbox blocked nothing that --explain can see\n");
    rows = MIN(rows, blocked->count);
    for (size_t i = 0; i < rows; i++)
        if (strlen(blocked->items[i].target) <= LONGEST_ALIGNED)
            width = MAX(width, strlen(blocked->items[i].target));
    for (size_t i = 0; i < rows; i++)
        add_row(&blocked->items[i], width, out);
    if (rows < blocked->count)
        buf_printf(out, "  and %zu more, which --json lists\n", blocked->count - rows);
    if (blocked->truncated)
        buf_puts(out, "  and perhaps others, which could not be listed\n");
}

static void add_variables(const struct strings *names, struct buf *out)
{
    if (names->count == 0)
        return;
    buf_puts(out, "sbxrun: variables that were not passed (-e NAME passes one):");
    for (size_t i = 0; i < MIN(names->count, MOST_VARIABLES); i++) {
        buf_putc(out, ' ');
        utf8_add_printable(out, names->items[i]);
    }
    buf_puts(out, names->count > MOST_VARIABLES ? " ...\n" : "\n");
}

/* Whether another entry's advice opens a directory above this one's path, in the same way. */
static bool is_covered(const struct blocked *blocked, const struct block *block)
{
    const char *option = block->allow.items[0], *path = block_opens(block, option);

    for (size_t i = 0; path && path[0] == '/' && i < blocked->count; i++) {
        const char *dir = block_opens(&blocked->items[i], option);

        if (dir && !blocked->items[i].caution && path_within(path, dir) && strcmp(path, dir) != 0)
            return true;
    }
    return false;
}

/* Each option has one value. */
static void add_options(const struct block *block, struct strings *options)
{
    for (size_t i = 0; i + 1 < block->allow.count; i += 2) {
        struct buf option = {0};

        command_quote(&(struct strings){block->allow.items + i, 2}, &option);
        strings_adopt(options, option.data);
    }
}

void explanation_text(const struct explanation *explanation, size_t rows, struct buf *out)
{
    const struct blocked *blocked = explanation->blocked;
    AUTO_STRINGS struct strings options = {0};

    add_table(blocked, rows, out);
    if (rows > 0)
        add_variables(explanation->unpassed, out);
    for (size_t i = 0; i < blocked->count; i++) {
        const struct block *block = &blocked->items[i];

        if (block->allow.count > 0 && !block->caution && !is_covered(blocked, block))
            add_options(block, &options);
    }
    strings_keep_last(&options, '\0');
    if (options.count > 0)
        buf_printf(out, "sbxrun: to allow what has no caution, add%s:\n",
                   explanation->is_named ? " to --start" : "");
    else if (blocked->count > 0)
        buf_puts(out,
                 "sbxrun: no option would allow these, unless one stands with a caution above\n");
    for (size_t i = 0; i < options.count; i++)
        buf_printf(out, "%s%c", options.items[i], i + 1 < options.count ? ' ' : '\n');
}
