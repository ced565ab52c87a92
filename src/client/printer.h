/* Writes untrusted output and sbxrun's own notes to the caller, safely if that is a terminal. */
#pragma once

#include "client/writer.h"
#include "output/term_filter.h"

struct printer {
    struct writer writer;
    bool untouched; /* control sequences pass, even to a terminal */
    struct term_filter filters[STREAMS];
    struct buf filtered;
};

void printer_init(struct printer *printer, bool untouched);
void printer_output(struct printer *printer, enum stream stream, struct span bytes);
/* Leaves a terminal in its plain colours. */
void printer_end_output(struct printer *printer);
/* One "sbxrun: " line, which starts on a line of its own. */
void printer_note(struct printer *printer, const char *format, ...) PRINTF(2, 3);
void printer_free(struct printer *printer);
