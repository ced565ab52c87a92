/* The supervisor of a named sandbox: the same as a one-shot run's, kept alive, with clients. */
#ifndef NAMED_SERVER_H
#define NAMED_SERVER_H

#include "policy/caller.h"
#include "policy/settings.h"

/* In a fresh child. Tells `starter` TELL_DONE once the sandbox is ready, or TELL_REFUSED. */
_Noreturn void server_main(struct settings *settings, struct caller *caller, int starter);

#endif
