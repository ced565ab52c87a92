#include "client/statusline.h"

#include "client/terminal.h"
#include "output/clean.h"
#include "output/result.h"
#include "output/shorten.h"

#include <unistd.h>

#define FIRST_AFTER_MS 1000
#define EVERY_MS 250
#define SEARCHED 1024
#define ERASE "\r\033[K"
/* Without wrapping, a line of wide characters still takes one row. */
#define NO_WRAP "\033[?7l"
#define WRAP "\033[?7h"

void statusline_start(struct statusline *line)
{
    const char *kind = getenv("TERM");

    line->wanted = isatty(STDERR_FILENO) && kind && strcmp(kind, "dumb") != 0;
    line->began = clock_now();
    line->next_at = clock_after(line->began, FIRST_AFTER_MS);
}

void statusline_watch(const struct statusline *line, struct loop *loop)
{
    if (line->wanted)
        loop_wake_at(loop, line->next_at);
}

static void add_last_line(const struct capture *capture, struct buf *out)
{
    AUTO_BUF struct buf raw = {0};
    AUTO_BUF struct buf text = {0};
    AUTO(clean_free) struct cleaner cleaner = {0};

    capture_last(capture, SEARCHED, &raw);
    clean(&cleaner, buf_span(&raw), &text);
    clean_finish(&cleaner, &text);
    while (text.len > 0 && strchr("\n ", text.data[text.len - 1]))
        buf_truncate(&text, text.len - 1);
    const char *newline = strrchr(buf_text(&text), '\n');

    buf_puts(out, text.len > 0 ? ": " : "");
    for (const char *at = newline ? newline + 1 : buf_text(&text); *at; at++)
        buf_add(out, *at == '\t' ? " " : at, 1);
}

void statusline_step(struct statusline *line, struct writer *writer, uint64_t memory,
                     uint64_t bytes, const struct capture *latest)
{
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf whole = {0};
    struct pty_size size = {.columns = 80, .rows = 24};
    uint64_t now = line->wanted ? clock_now() : 0;

    if (!line->wanted || now < line->next_at)
        return;
    line->next_at = clock_after(now, EVERY_MS);
    if (writer_end(writer, STREAM_ERR)->pending.len > 0 || !terminal_is_foreground(STDERR_FILENO))
        return;
    buf_puts(&text, "sbxrun: ");
    describe_duration((now - line->began) / 1000000 * 1000, &text);
    buf_puts(&text, ", ");
    describe_size(memory, &text);
    buf_puts(&text, " of memory, ");
    describe_size(bytes, &text);
    buf_puts(&text, bytes < KIB ? " bytes of output" : " of output");
    add_last_line(latest, &text);

    terminal_size(STDERR_FILENO, &size);
    uint64_t room = size.columns - 1;

    /* A row of spaces wraps only if text precedes it, and so takes us off a row that is in use. */
    if (!line->shown)
        buf_printf(&whole, "%*s", (int)size.columns, "");
    buf_printf(&whole, ERASE NO_WRAP "%.*s" WRAP,
               (int)shorten_fit(buf_span(&text), MEASURE_CHARS, &room), text.data);
    writer_write(writer, STREAM_ERR, buf_span(&whole));
    line->shown = true;
}

void statusline_erase(struct statusline *line, struct writer *writer)
{
    if (line->shown) {
        writer_write(writer, STREAM_ERR, (struct span){ERASE, strlen(ERASE)});
        writer_end(writer, STREAM_ERR)->mid_line = false;
    }
    line->shown = false;
}
