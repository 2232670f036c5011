// SPDX-License-Identifier: GPL-2.0-or-later
// The numbers of a payload's fields, as docs/snapshot-format.md lists them. They are for good: add
// at the end. A new one reads as all zeros in a file that lacks it.
#pragma once

enum field {
    // Definitions of texts and stacks.
    FIELD_TEXT_LENGTH = 1,
    FIELD_TEXT_BYTES = 2,
    FIELD_STACK_USER_COUNT = 3,
    FIELD_STACK_KERNEL_COUNT = 4,
    FIELD_STACK_FLAGS = 5,
    FIELD_STACK_FRAME = 6,
    // The session.
    FIELD_SESSION = 7,
    FIELD_EVENT = 8,
    // The interval as a whole.
    FIELD_SPAN = 9,
    FIELD_NOTE = 10,
    FIELD_CPU = 11,
    FIELD_CPU_TIME = 12,
    FIELD_DEADLOCK = 13,
    // Usage and latency, of whichever row has them.
    FIELD_RUN = 14,
    FIELD_QUEUED = 15,
    FIELD_BLOCKED = 16,
    FIELD_SWITCHES = 17,
    FIELD_COUNTER = 18,
    FIELD_UNCOUNTED = 19,
    FIELD_HISTOGRAM_RANGE = 20,
    FIELD_HISTOGRAM_BUCKET = 21,
    FIELD_HISTOGRAM_LONGEST = 22,
    // Cgroups.
    FIELD_CGROUP_GONE = 23,
    FIELD_CGROUP_ID = 24,
    FIELD_CGROUP_PARENT = 25,
    FIELD_CGROUP_PATH = 26,
    // Processes.
    FIELD_PROCESS_GONE = 27,
    FIELD_PROCESS_SERIAL = 28,
    FIELD_PROCESS_FLAGS = 29,
    FIELD_PROCESS_RSS = 30,
    FIELD_PROCESS_PARENT = 31,
    FIELD_PROCESS_PID = 32,
    FIELD_PROCESS_PPID = 33,
    FIELD_PROCESS_UID = 34,
    FIELD_PROCESS_FOLDED = 35,
    FIELD_PROCESS_COMM = 36,
    FIELD_PROCESS_COMMAND_LINE = 37,
    FIELD_PROCESS_USER = 38,
    FIELD_PROCESS_STARTED = 39,
    FIELD_PROCESS_CGROUP = 40,
    // Threads.
    FIELD_THREAD_GONE = 41,
    FIELD_THREAD_SERIAL = 42,
    FIELD_THREAD_FLAGS = 43,
    FIELD_THREAD_PROCESS = 44,
    FIELD_THREAD_TID = 45,
    FIELD_THREAD_COMM = 46,
    FIELD_THREAD_CGROUP = 47,
    FIELD_THREAD_STATE = 48,
    FIELD_THREAD_OPEN_WAIT = 49,
    FIELD_THREAD_OPEN_SINCE = 50,
    // A thread's waits, peers and stays.
    FIELD_WAIT_COUNT = 51,
    FIELD_WAIT_KIND = 52,
    FIELD_WAIT_REASON = 53,
    FIELD_WAIT_FLAGS = 54,
    FIELD_WAIT_STACK = 55,
    FIELD_WAIT_OBJECT = 56,
    FIELD_WAIT_CGROUP = 57,
    FIELD_WAIT_HOLDER = 58,
    FIELD_WAIT_NS = 59,
    FIELD_WAIT_EARLIER = 60,
    FIELD_PEER_COUNT = 61,
    FIELD_PEER_ROLE = 62,
    FIELD_PEER_FLAGS = 63,
    FIELD_PEER_SERIAL = 64,
    FIELD_PEER_TID = 65,
    FIELD_PEER_PID = 66,
    FIELD_PEER_COMM = 67,
    FIELD_PEER_STACK = 68,
    FIELD_PEER_WAITED = 69,
    FIELD_PEER_NS = 70,
    FIELD_STAY_COUNT = 71,
    FIELD_STAY_CGROUP = 72,
    FIELD_PEER_EARLIER = 73,
    // Regions.
    FIELD_REGION = 74,
    FIELD_REGION_THREAD = 75,
    FIELD_REGION_PASSES = 76,

    // From here on, a field whose values are all 0 is left out.
    FIELD_FIRST_OPTIONAL = 77,

    // Definitions of frames.
    FIELD_FRAME = 77,
    FIELD_FRAME_OFFSET = 78,
    FIELD_STACK_FRAME_NUMBER = 79,

    // Kept waits.
    FIELD_KEPT_COUNT = 80,
    FIELD_KEPT_THREAD = 81,
    FIELD_KEPT_TIME = 82,
    FIELD_KEPT_CAUSE = 83,
    FIELD_KEPT_OTHER = 84,

    // More of a wait, and of a kept wait's cause.
    FIELD_WAIT_LIKELY_STALLED = 85,
    FIELD_CAUSE_VERDICT = 86,
    FIELD_CAUSE_LIMIT = 87,

    // How a process ended.
    FIELD_PROCESS_ENDED = 88,
    FIELD_PROCESS_EXIT = 89,

    // Chains of waits.
    FIELD_LINK_COUNT = 90,
    FIELD_LINK_NEXT = 91,
    FIELD_LINK_THREAD = 92,
    FIELD_LINK_IDS = 93,
    FIELD_LINK_NAMES = 94,
    FIELD_LINK_CAUSE = 95,
    FIELD_LINK_SINCE = 96,
    FIELD_LINK_NS = 97,
    // More of a peer.
    FIELD_PEER_OBJECT = 98,

    // What language runtimes tell.
    FIELD_THREAD_NAME = 99,
    FIELD_GOROUTINE_GROUPS = 100,
    FIELD_GOROUTINE_COUNT = 101,
    FIELD_GOROUTINE_CAUSE = 102,

    // Single stalls, whose links are in the fields of chains.
    FIELD_STALL_COUNT = 103,
    FIELD_STALL_FLAGS = 104,
    FIELD_STALL_TIME = 105,
    FIELD_STALL_CGROUP = 106,
    FIELD_COMMAND_PID = 107,

    // The machine, and the states of cgroups.
    FIELD_MACHINE = 108,
    FIELD_GROUP = 109,
    FIELD_GROUP_FIGURES = 110,
    FIELD_PROCESS_V1_GROUPS = 111,

    FIELD_SESSION_POLLED = 112,
    FIELD_END,
};
