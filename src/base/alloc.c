#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static struct undo *undo_stack;
static const char *undo_reason;

void undo_add(struct undo *undo, void (*run)(void *context), void *context)
{
    *undo = (struct undo){.run = run, .context = context, .next = undo_stack};
    undo_stack = undo;
}

void undo_remove(const struct undo *undo)
{
    for (struct undo **link = &undo_stack; *link; link = &(*link)->next) {
        if (*link == undo) {
            *link = undo->next;
            return;
        }
    }
}

void undo_forget_all(void)
{
    undo_stack = NULL;
}

void undo_all(const char *why)
{
    undo_reason = why;
    /* A step is popped before it runs, so one that runs out of memory itself is not repeated. */
    while (undo_stack) {
        const struct undo *undo = undo_stack;

        undo_stack = undo->next;
        undo->run(undo->context);
    }
    if (undo_reason)
        fprintf(stderr, "sbxrun: %s\n", undo_reason);
}

const char *undo_take_reason(void)
{
    const char *why = undo_reason;

    undo_reason = NULL;
    return why;
}

void out_of_memory(void)
{
    undo_all("out of memory");
    _exit(EXIT_OWN_FAILURE);
}

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, MAX(count, 1), size));
}

void *xgrow(void *array, size_t count, size_t size)
{
    if (array && !powerof2(count))
        return array;
    return xreallocarray(array, 2 * count, size);
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t len)
{
    return checked(strndup(text, len));
}

char *xasprintf(const char *format, ...)
{
    va_list args;
    char *text;

    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return checked(len < 0 ? NULL : text);
}

void free_pointer(void *address)
{
    int saved = errno;

    free(*(void **)address);
    *(void **)address = NULL;
    errno = saved;
}
