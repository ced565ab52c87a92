/*
 * The proxy parses what the command and the network send, so it confines itself before it reads
 * either. It keeps the network, and what the C library needs to look a name up.
 */
#pragma once

#include "base/error.h"

/* Call it before there are threads. Only what the kernel lacks is left out. */
bool confine_proxy(struct error *err);
