libperftop_a_SOURCES += \
	src/base/arena.c src/base/arena.h \
	src/base/background.c src/base/background.h \
	src/base/capabilities.c src/base/capabilities.h \
	src/base/channel.c src/base/channel.h \
	src/base/clock.c src/base/clock.h \
	src/base/cursor.h \
	src/base/error.c src/base/error.h \
	src/base/hash.h \
	src/base/job_thread.c src/base/job_thread.h \
	src/base/kernel_abi.h \
	src/base/library.h \
	src/base/mem.c src/base/mem.h \
	src/base/nearest.c src/base/nearest.h \
	src/base/printable.c src/base/printable.h \
	src/base/refs.h \
	src/base/small_file.c src/base/small_file.h \
	src/base/table.c src/base/table.h \
	src/base/test_switch.c src/base/test_switch.h \
	src/base/text.c src/base/text.h \
	src/base/write_whole.h
