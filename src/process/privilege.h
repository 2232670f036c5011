// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps a user from borrowing the capabilities that perftop's file has.
//
// The main thread, which opens the files that the user names, has them only while it starts
// collection. The collection threads keep them. Root and ambient capabilities are the user's own,
// and stay.
#pragma once

// Call it first. It ends a set-id perftop, and hides the environment from a privileged one.
void privilege_init(void);
// Leaves the calling thread none in effect, until it raises them again.
void privilege_lower(void);
void privilege_raise(void);
// Gives them up permanently.
void privilege_drop(void);
// As it was before privilege_init().
char **privilege_user_environment(void);
// In a child: the user's environment, and unless the user is root, no capability.
void privilege_return_to_user(void);
