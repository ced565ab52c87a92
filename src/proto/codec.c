#include "proto/codec.h"

#include "base/alloc.h"

bool codec_is_whole(const struct codec *codec)
{
    return !codec->bad && codec->in.len == 0;
}

static struct span take(struct codec *codec, uint64_t len)
{
    codec->bad |= len > codec->in.len;
    if (codec->bad)
        return (struct span){"", 0};
    struct span taken = {codec->in.data, (size_t)len};

    codec->in.data += taken.len;
    codec->in.len -= taken.len;
    return taken;
}

uint64_t codec_number(struct codec *codec, uint64_t value, uint64_t most)
{
    if (codec->out) {
        buf_add(codec->out, &value, sizeof(value));
        return value;
    }
    struct span bytes = take(codec, sizeof(value));

    memcpy(&value, bytes.data, bytes.len);
    codec->bad |= value > most;
    return codec->bad ? 0 : value;
}

void codec_u64(struct codec *codec, uint64_t *value)
{
    *value = codec_number(codec, *value, UINT64_MAX);
}

void codec_bool(struct codec *codec, bool *value)
{
    *value = codec_number(codec, *value, 1) != 0;
}

void codec_span(struct codec *codec, struct span *bytes)
{
    uint64_t len = codec_number(codec, bytes->len, UINT64_MAX);

    if (codec->out)
        buf_add(codec->out, bytes->data, bytes->len);
    else
        *bytes = take(codec, len);
}

void codec_text(struct codec *codec, char **text)
{
    const char *given = codec->out && *text ? *text : "";
    struct span bytes = {given, strlen(given)};

    codec_span(codec, &bytes);
    if (!codec->out) {
        codec->bad |= memchr(bytes.data, '\0', bytes.len) != NULL;
        *text = xstrndup(bytes.data, bytes.len);
    }
}

void codec_optional_text(struct codec *codec, char **text)
{
    if (codec_number(codec, *text != NULL, 1))
        codec_text(codec, text);
}

void codec_texts(struct codec *codec, struct strings *texts)
{
    uint64_t count = codec_number(codec, texts->count, UINT64_MAX);

    for (size_t i = 0; i < count && !codec->bad; i++) {
        char *text = codec->out ? texts->items[i] : NULL;

        codec_text(codec, &text);
        if (!codec->out)
            strings_adopt(texts, text);
    }
}
