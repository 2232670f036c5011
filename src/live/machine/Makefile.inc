libperftop_a_SOURCES += \
	src/live/machine/cgroup_mount.c src/live/machine/cgroup_mount.h \
	src/live/machine/cgroup_top.c src/live/machine/cgroup_top.h \
	src/live/machine/container_names.c src/live/machine/container_names.h \
	src/live/machine/group_reader.c src/live/machine/group_reader.h \
	src/live/machine/machine_reader.c src/live/machine/machine_reader.h \
	src/live/machine/v1_groups.c src/live/machine/v1_groups.h
