/* What a client asks about jobs when it follows none.  */
#pragma once

#include "client/connection.h"

/* Any question that is answered by TELL_DONE. A job that could not start sets `status`. */
bool verbs_ask(struct connection *connection, struct control_message *question, struct buf *answer,
               int *status, struct error *err);
bool verbs_list(struct connection *connection, bool all, bool as_json, struct buf *answer,
                struct error *err);
/* After ASK_SEND. Gives up when the job has taken nothing for `patience_ms`. */
bool verbs_send_stdin(struct connection *connection, uint64_t patience_ms, struct error *err);
