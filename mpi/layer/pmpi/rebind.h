/* SPDX-License-Identifier: BSD-3-Clause */
/* Brings to the layer the calls that the loader would bind straight to the library.
 *
 * Interposition works only while the layer comes first in the search order and exports the name. It
 * does not if the library is preloaded or linked ahead of it, in an object opened with
 * RTLD_DEEPBIND, or for a function that exports.map.in hides. So as objects are loaded, their
 * references to the library's functions are pointed at the layer's. And since mpi4py and others
 * test for a function by a weak reference, those to functions that the library lacks are cleared.
 *
 * A call costs what it would with plain interposition. lookup.h does the same for dlsym().
 *
 * An rtld-audit library would see most of these bindings too, but its mere presence shrinks the
 * static TLS until ThreadSanitizer or jemalloc fails to load, and before glibc 2.35 sends every
 * call through a PLT down the loader's slow path. */
#ifndef AGATE_MPI_REBIND_H
#define AGATE_MPI_REBIND_H

#include "image.h"

/* MPI has been started through the layer, which therefore was not loaded too late. */
void rebind_note_started(void);

#endif
