/* Does what the command line asks. */
#pragma once

/* `argv` has no program name. Returns the exit status. */
int actions_main(char *const *argv);
