/* Signals: receiving them as a descriptor, and dying by one. */
#pragma once

#include "base/base.h"

/* The signals that cancel a run. The list ends with 0. */
extern const int signals_that_cancel[];

/*
 * Blocks the signals of a list that ends with 0, and returns a descriptor that delivers them.
 * Those that the caller ignores stay ignored.
 */
int signals_open(const int *numbers);
/* The next waiting signal, or 0. */
int signals_next(int fd);
/* Whether a signal that cancels a run is blocked and waiting. */
bool signals_ask_to_end(void);
/* Default handling and an empty mask, for a child that is about to exec. */
void signals_reset(void);
void signals_unblock(void);
/* Lets a blocked signal have its default effect now. Returns if that does not end the process. */
void signal_self(int number);
