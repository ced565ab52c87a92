/* Splits what a program wrote for a terminal into text, controls and escape sequences. */
#pragma once

#include "base/utf8.h"

enum token_kind {
    TOKEN_TEXT,    /* one printable character */
    TOKEN_INVALID, /* bytes that are not UTF-8 */
    TOKEN_CONTROL, /* one control character, in `code` */
    TOKEN_CSI,     /* ESC [, with its parameters in `bytes` and its last byte in `code` */
};

struct token {
    enum token_kind kind;
    struct span bytes;
    uint32_t code;
};

/* All zeroes is the state at the start of a stream. */
struct escape_scanner {
    enum { ESCAPE_NONE, ESCAPE_BEGUN, ESCAPE_INTERMEDIATE, ESCAPE_CSI, ESCAPE_STRING } state;
    char partial[UTF8_LONGEST];
    size_t partial_len;
    char parameters[64];
    size_t parameters_len;
};

/*
 * Takes the next token from the front of `input`; false when that is used up. Other sequences
 * give no token. A newline ends any sequence, so an unfinished one cannot swallow later lines.
 */
bool escape_next(struct escape_scanner *scanner, struct span *input, struct token *token);
/* At the end of the stream: the bytes of an unfinished character, if any. */
bool escape_finish(struct escape_scanner *scanner, struct token *token);
