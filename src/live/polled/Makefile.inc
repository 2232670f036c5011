libperftop_a_SOURCES += \
	src/live/polled/polled_captures.c src/live/polled/polled_captures.h \
	src/live/polled/polled_cgroups.c src/live/polled/polled_cgroups.h \
	src/live/polled/polled_files.c src/live/polled/polled_files.h \
	src/live/polled/polled_records.c src/live/polled/polled_records.h \
	src/live/polled/polled_time.c src/live/polled/polled_time.h \
	src/live/polled/task_files.c src/live/polled/task_files.h
