// SPDX-License-Identifier: GPL-2.0-or-later
// The machine's figures and the states of cgroups in JSON.
#pragma once

#include "model/interval.h"
#include "report/syntax/json_writer.h"

// The keys "machine" and "cgroups_v1".
void json_write_machine(struct json *json, const struct interval *interval);
// Members of an object that is open. The state may be NULL.
void json_write_group_state(struct json *json, const struct group_state *state);
