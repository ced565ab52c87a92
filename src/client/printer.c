#include "client/printer.h"

#include "output/format.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void printer_init(struct printer *printer, bool untouched)
{
    const char *no_colour = getenv("NO_COLOR");

    *printer = (struct printer){.untouched = untouched};
    writer_init(&printer->writer);
    for (size_t i = 0; i < STREAMS; i++)
        printer->filters[i].colours = !no_colour || !*no_colour;
}

void printer_output(struct printer *printer, enum stream stream, struct span bytes)
{
    if (writer_end(&printer->writer, stream)->is_terminal && !printer->untouched) {
        buf_truncate(&printer->filtered, 0);
        term_filter_add(&printer->filters[stream], bytes, &printer->filtered);
        bytes = buf_span(&printer->filtered);
    }
    writer_write(&printer->writer, stream, bytes);
}

void printer_end_output(struct printer *printer)
{
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++) {
        struct writer_end *end = writer_end(&printer->writer, stream);
        bool mid_line = end->mid_line;

        buf_truncate(&printer->filtered, 0);
        term_filter_finish(&printer->filters[stream], &printer->filtered);
        writer_write(&printer->writer, stream, buf_span(&printer->filtered));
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
    if (writer_end(&printer->writer, STREAM_ERR)->mid_line)
        buf_putc(&line, '\n');
    format_note(message, &line);
    writer_write(&printer->writer, STREAM_ERR, buf_span(&line));
    buf_free(&line);
}

void printer_free(struct printer *printer)
{
    writer_free(&printer->writer);
    buf_free(&printer->filtered);
}
