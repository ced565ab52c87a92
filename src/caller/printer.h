/* Writes untrusted output and sbxrun's own notes to the caller, safely if that is a terminal. */
#ifndef CALLER_PRINTER_H
#define CALLER_PRINTER_H

#include "caller/outlet.h"
#include "output/tame.h"

struct printer {
    struct outlet outlet;
    bool untouched; /* control sequences pass, even to a terminal */
    struct tamer tamers[STREAMS];
    struct buf tamed;
};

void printer_init(struct printer *printer, bool untouched);
void printer_output(struct printer *printer, enum stream stream, struct span bytes);
/* Leaves a terminal in its plain colours. */
void printer_end_output(struct printer *printer);
/* One "sbxrun: " line, which starts on a line of its own. */
void printer_note(struct printer *printer, const char *format, ...) PRINTF(2, 3);
void printer_free(struct printer *printer);

#endif
