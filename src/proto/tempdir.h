/* The names inside a sandbox's temporary directory, which the supervisor makes and others use. */
#pragma once

#define TEMP_PRIVATE "tmp"
#define TEMP_HOME "home"
#define TEMP_EMPTY_DIR "empty-dir"
#define TEMP_EMPTY_FILE "empty-file"
#define TEMP_STAND_IN "file-%zu"
#define TEMP_UPPER "upper-%zu"
#define TEMP_WORK "work-%zu"
