/* The release. The Makefile reads it from here. */
#ifndef SYS_VERSION_H
#define SYS_VERSION_H

#define SBXRUN_VERSION "0.1.0"

#endif
