#include "output/escape.h"

#define ESC 0x1b

/* Takes one character or invalid unit, which may have begun in an earlier chunk. */
static bool next_unit(struct escape_scanner *scanner, struct span *input, struct token *token)
{
    size_t held = scanner->partial_len, fresh = MIN(input->len, UTF8_LONGEST - held);

    memcpy(scanner->partial + held, input->data, fresh);
    struct utf8_unit unit = utf8_first(scanner->partial, held + fresh);
    input->data += unit.len - held;
    input->len -= unit.len - held;
    scanner->partial_len = unit.kind == UTF8_UNFINISHED ? unit.len : 0;

    *token = (struct token){
        .kind = TOKEN_TEXT, .bytes = {scanner->partial, unit.len}, .code = unit.code};
    if (unit.kind != UTF8_VALID)
        token->kind = TOKEN_INVALID;
    else if (utf8_is_control(unit.code))
        token->kind = TOKEN_CONTROL;
    return unit.kind != UTF8_UNFINISHED;
}

/* Feeds printable ASCII to the open sequence. True if that completes a token. */
static bool continue_sequence(struct escape_scanner *scanner, struct token *token)
{
    bool has_room = scanner->parameters_len < sizeof(scanner->parameters);
    char byte = (char)token->code;

    if (scanner->state == ESCAPE_CSI && byte >= '@') {
        scanner->state = ESCAPE_NONE;
        token->kind = TOKEN_CSI;
        token->bytes = (struct span){scanner->parameters, scanner->parameters_len};
        return has_room;
    }
    if (scanner->state == ESCAPE_CSI) {
        if (has_room)
            scanner->parameters[scanner->parameters_len++] = byte;
    } else if (scanner->state == ESCAPE_BEGUN && byte == '[') {
        scanner->state = ESCAPE_CSI;
        scanner->parameters_len = 0;
    } else if (scanner->state == ESCAPE_BEGUN && strchr("]PX^_", byte)) {
        scanner->state = ESCAPE_STRING;
    } else {
        scanner->state = byte < '0' ? ESCAPE_INTERMEDIATE : ESCAPE_NONE;
    }
    return false;
}

bool escape_next(struct escape_scanner *scanner, struct span *input, struct token *token)
{
    while (input->len > 0 && next_unit(scanner, input, token)) {
        bool control = token->kind == TOKEN_CONTROL;

        if (control && token->code == ESC) {
            scanner->state = ESCAPE_BEGUN;
        } else if (scanner->state == ESCAPE_STRING && !control) {
            continue;
        } else if (scanner->state != ESCAPE_NONE && token->kind == TOKEN_TEXT &&
                   token->code < 0x80) {
            if (continue_sequence(scanner, token))
                return true;
        } else {
            scanner->state = ESCAPE_NONE;
            return true;
        }
    }
    return false;
}

bool escape_finish(struct escape_scanner *scanner, struct token *token)
{
    *token =
        (struct token){.kind = TOKEN_INVALID, .bytes = {scanner->partial, scanner->partial_len}};
    scanner->partial_len = 0;
    scanner->state = ESCAPE_NONE;
    return token->bytes.len > 0;
}
