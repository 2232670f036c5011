// SPDX-License-Identifier: GPL-2.0-or-later
// What a captured system call was, and a name for what it waited on.
#pragma once

#include "bpf/contract/shared.h"
#include "runtimes/wait_rule.h"

// Room for any path of the kernel side's, with its marks.
#define TARGET_NAME_BYTES (PATH_BYTES + PATH_COMPONENT_BYTES + 16)

// Tells the kernel side where each call has its target: SYSTEM_CALLS of enum call_operand.
void calls_fill_operands(uint8_t *operands);
enum call_kind call_kind_of(const struct call *call);
// A futex is taken for glibc's.
enum target_kind call_target_kind(const struct call *call);
// For any target but a futex, whose name is in the program's symbols. False if it has none.
bool call_name_target(const struct call *call, char name[TARGET_NAME_BYTES]);
// Of a connected IPv4 or IPv6 socket.
void socket_name_peer(const struct socket_ends *socket, char name[TARGET_NAME_BYTES]);

// A path that was too long to be taken whole starts with "...", and such a name ends so.
void path_unreverse(const struct reversed_path *path, char out[TARGET_NAME_BYTES]);
// The arguments, between spaces. Returns the length; one that was cut ends in "...".
size_t command_line_of(const struct capture *capture, char out[COMMAND_LINE_BYTES]);
