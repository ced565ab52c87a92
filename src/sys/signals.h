/* Signals: their names, receiving them as a descriptor, and dying by one. */
#ifndef SYS_SIGNALS_H
#define SYS_SIGNALS_H

#include "sys/base.h"

#define SIGNAL_NAME_SIZE 16

/* Those that cancel a run. The list ends with 0. */
extern const int signals_that_cancel[];

/* Such as "SEGV" or "RTMIN+2". */
const char *signal_name(int number, char name[SIGNAL_NAME_SIZE]);
/* Takes "term", "SIGINT" or "15". Returns 0 for anything else. */
int signal_parse(const char *text);

/*
 * Blocks the signals of a list that ends with 0, and returns a descriptor that delivers them.
 * Those that the caller ignores stay ignored.
 */
int signals_open(const int *numbers);
/* The next waiting signal, or 0. */
int signals_next(int fd);
/* Whether one that cancels a run is blocked and waiting. */
bool signals_ask_to_end(void);
/* Default handling and an empty mask, for a child that is about to exec. */
void signals_reset(void);
void signals_unblock(void);
/* Lets a blocked signal have its default effect now. Returns if that does not end the process. */
void signal_self(int number);

#endif
