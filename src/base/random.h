/* Names that others cannot guess. */
#pragma once

#define RANDOM_NAME_SIZE 32

/* The prefix, then 16 digits. It avoids libbsd's arc4random, whose set-up would slow a start. */
void random_name(char name[RANDOM_NAME_SIZE], const char *prefix);
