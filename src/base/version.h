/* The release. The Makefile reads it from here. */
#pragma once

#define SBXRUN_VERSION "0.2.0"
