#include "caller/printer.h"

#include "output/result.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void printer_init(struct printer *printer, bool untouched)
{
    const char *no_colour = getenv("NO_COLOR");

    *printer = (struct printer){.untouched = untouched};
    outlet_init(&printer->outlet);
    for (size_t i = 0; i < STREAMS; i++)
        printer->tamers[i].colours = !no_colour || !*no_colour;
}

void printer_output(struct printer *printer, enum stream stream, struct span bytes)
{
    if (outlet_end(&printer->outlet, stream)->is_terminal && !printer->untouched) {
        buf_truncate(&printer->tamed, 0);
        tame(&printer->tamers[stream], bytes, &printer->tamed);
        bytes = buf_span(&printer->tamed);
    }
    outlet_write(&printer->outlet, stream, bytes);
}

void printer_end_output(struct printer *printer)
{
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++) {
        struct outlet_end *end = outlet_end(&printer->outlet, stream);
        bool mid_line = end->mid_line;

        buf_truncate(&printer->tamed, 0);
        tame_finish(&printer->tamers[stream], &printer->tamed);
        outlet_write(&printer->outlet, stream, buf_span(&printer->tamed));
        end->mid_line = mid_line;
    }
}

void printer_note(struct printer *printer, const char *format, ...)
{
    struct buf line = {0};
    char message[4096];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    printer_end_output(printer);
    if (outlet_end(&printer->outlet, STREAM_ERR)->mid_line)
        buf_putc(&line, '\n');
    result_note(message, &line);
    outlet_write(&printer->outlet, STREAM_ERR, buf_span(&line));
    buf_free(&line);
}

void printer_free(struct printer *printer)
{
    outlet_free(&printer->outlet);
    buf_free(&printer->tamed);
}
