// SPDX-License-Identifier: GPL-2.0-or-later
// A library that is loaded only when it is needed. Linked in, its tables would be relocated at
// every start, and stay resident. A static binary has no relocations, and links it.
#pragma once

#include <dlfcn.h>

#include "config.h"

// LIBRARY_OPEN() gives NULL if it is not installed. It is never closed, so the next call is quick.
#ifdef STATIC_BINARY
#define LIBRARY_OPEN(soname) ((void *)(soname))
#define LIBRARY_FUNCTION(library, function) ((void)(library), (function))
#else
#define LIBRARY_OPEN(soname) dlopen((soname), RTLD_NOW)
#define LIBRARY_FUNCTION(library, function) ((__typeof__(&(function)))dlsym((library), #function))
#endif
