libperftop_a_SOURCES += \
	src/run/file_set.c src/run/file_set.h \
	src/run/loop.c src/run/loop.h \
	src/run/name_lock.c src/run/name_lock.h \
	src/run/new_file.c src/run/new_file.h \
	src/run/output.c src/run/output.h \
	src/run/recorder.c src/run/recorder.h \
	src/run/snapshot_range.c src/run/snapshot_range.h \
	src/run/stall_files.c src/run/stall_files.h \
	src/run/syncer.c src/run/syncer.h
