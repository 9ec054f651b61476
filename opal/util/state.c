/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/state.h"

_Atomic enum state library_state = STATE_DOWN;

agate_status_t state_refusal(const char *function)
{
    if (library_state == STATE_FORKED) {
        return FAIL(AGATE_ERR_FORKED,
                    "%s: this process was forked after agate_init, and GPU drivers do not survive "
                    "a fork; fork first, or exec in the child",
                    function);
    }
    return FAIL(AGATE_ERR_NOT_INITIALIZED,
                "%s: called before agate_init or after the last agate_finalize", function);
}
