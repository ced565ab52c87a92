/* Allocation that never returns NULL: without memory, it runs the undo steps and exits. */
#pragma once

#include "base/base.h"

/* Frees what the variable points to when it goes out of scope. */
#define AUTO_FREE AUTO(free_pointer)

/* A step to take if the process must give up, as when memory runs out. The newest runs first. */
struct undo {
    void (*run)(void *context);
    void *context;
    struct undo *next;
};

void undo_add(struct undo *undo, void (*run)(void *context), void *context);
void undo_remove(const struct undo *undo);
/* For a forked child, which must not undo its parent's work. */
void undo_forget_all(void);

/* Runs the steps, and prints the reason unless one of them takes it with undo_take_reason. */
void undo_all(const char *why);
const char *undo_take_reason(void);

_Noreturn void out_of_memory(void);

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
/* Makes room for one more element in an array of `count` that grows by this function alone. */
void *xgrow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t len) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
/* Takes the address of any pointer, frees what it points to and clears it. Preserves errno. */
void free_pointer(void *address);
