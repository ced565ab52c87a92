/* Names that others cannot guess. */
#pragma once

#define RANDOM_NAME_SIZE 32

/* The prefix, and 16 digits. Unlike arc4random, it cannot end the process. */
void random_name(char name[RANDOM_NAME_SIZE], const char *prefix);
