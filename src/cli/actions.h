/* Does what the command line asks. */
#ifndef CLI_ACTIONS_H
#define CLI_ACTIONS_H

/* `argv` has no program name. Returns the exit status. */
int actions_main(char *const *argv);

#endif
