/* What musl, or the headers of Debian 11, lack. These calls have one number under every ABI. */
#pragma once

#include <sys/stat.h>
#include <sys/syscall.h>

#ifndef ALLPERMS
#define ALLPERMS 07777
#define ACCESSPERMS 0777
#define DEFFILEMODE 0666
#endif

#ifndef SYS_openat2
#define SYS_openat2 437
#endif

#ifndef SYS_mount_setattr
#define SYS_mount_setattr 442
#endif

#ifndef SYS_landlock_create_ruleset
#define SYS_landlock_create_ruleset 444
#define SYS_landlock_add_rule 445
#define SYS_landlock_restrict_self 446
#endif
