#include "base/signame.h"

#include <bsd/stdlib.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>

#define NAMED(name) [SIG##name] = #name

static const char *const names[] = {
    NAMED(HUP),  NAMED(INT),    NAMED(QUIT), NAMED(ILL),  NAMED(TRAP),   NAMED(ABRT), NAMED(BUS),
    NAMED(FPE),  NAMED(KILL),   NAMED(USR1), NAMED(SEGV), NAMED(USR2),   NAMED(PIPE), NAMED(ALRM),
    NAMED(TERM), NAMED(STKFLT), NAMED(CHLD), NAMED(CONT), NAMED(STOP),   NAMED(TSTP), NAMED(TTIN),
    NAMED(TTOU), NAMED(URG),    NAMED(XCPU), NAMED(XFSZ), NAMED(VTALRM), NAMED(PROF), NAMED(WINCH),
    NAMED(IO),   NAMED(PWR),    NAMED(SYS),
};

const char *signal_name(int number, char name[SIGNAL_NAME_SIZE])
{
    if (number > 0 && number < (int)COUNT(names))
        return names[number];
    if (number == SIGRTMIN)
        return "RTMIN";
    snprintf(name, SIGNAL_NAME_SIZE, "RTMIN%+d", (number - SIGRTMIN) % NSIG);
    return name;
}

int signal_parse(const char *text)
{
    const char *bare = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    char name[SIGNAL_NAME_SIZE];

    for (int number = 1; number < NSIG; number++)
        if (strcasecmp(bare, signal_name(number, name)) == 0)
            return number;
    return (int)strtonum(text, 1, NSIG - 1, NULL);
}
