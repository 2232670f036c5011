libperftop_a_SOURCES += \
	src/live/threads/assemble.c src/live/threads/assemble.h \
	src/live/threads/attribution.c src/live/threads/attribution.h \
	src/live/threads/cgroup_tree.c src/live/threads/cgroup_tree.h \
	src/live/threads/changed_verdicts.c src/live/threads/changed_verdicts.h \
	src/live/threads/cpu_rows.c src/live/threads/cpu_rows.h \
	src/live/threads/exits.c src/live/threads/exits.h \
	src/live/threads/growth.h \
	src/live/threads/live_filter.c src/live/threads/live_filter.h \
	src/live/threads/lock_verdicts.c src/live/threads/lock_verdicts.h \
	src/live/threads/locks.c src/live/threads/locks.h \
	src/live/threads/procfs.c src/live/threads/procfs.h \
	src/live/threads/region_passes.c src/live/threads/region_passes.h \
	src/live/threads/routines.c src/live/threads/routines.h \
	src/live/threads/sample_router.c src/live/threads/sample_router.h \
	src/live/threads/thread_table.c src/live/threads/thread_table.h \
	src/live/threads/time_split.c src/live/threads/time_split.h \
	src/live/threads/tracked.c src/live/threads/tracked.h \
	src/live/threads/users.c src/live/threads/users.h \
	src/live/threads/wait_list.c src/live/threads/wait_list.h
