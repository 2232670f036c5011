// SPDX-License-Identifier: GPL-2.0-or-later
// Who owned each endpoint of the machine at one time. A census is immutable, and may cross threads.
#pragma once

#include "base/mem.h"
#include "base/refs.h"
#include "collect/capture_source.h"
#include "collect/kernel_types.h"

#define CENSUS_MAX_ENDPOINTS 262144

struct census {
    struct refs refs;
    uint64_t began_ns;
    int status; // not 0 if it lacks some or all: -E2BIG past the limit, or the kernel's refusal
    VECTOR(struct endpoint_owner) owners; // by id
};

// Lists owners with an iterator, for one thread. All zeros is ready for use.
struct census_taker {
    int program_fd;             // 0 until it has been loaded, or a negative errno
    struct census_raw_bpf *raw; // in place of that, with raw hooks
};

void census_taker_load(struct census_taker *taker, const struct kernel_types *types);
void census_taker_deinit(struct census_taker *taker);
int census_taker_list(const struct census_taker *taker, struct census *census);

// The caller owns one reference.
const struct census *census_take(struct capture_source *source);
// These accept NULL.
const struct census *census_ref(const struct census *census);
void census_unref(const struct census *census);
// Returns how many own it, and the first of them. One process may be there several times.
size_t census_find(const struct census *census, uint64_t id, const struct endpoint_owner **first);
