/* The names of signals. */
#pragma once

#include "base/base.h"

#define SIGNAL_NAME_SIZE 16

/* Such as "SEGV" or "RTMIN+2". */
const char *signal_name(int number, char name[SIGNAL_NAME_SIZE]);
/* Takes "term", "SIGINT" or "15". Returns 0 for anything else. */
int signal_parse(const char *text);
