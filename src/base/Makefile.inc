libperftop_a_SOURCES += \
	src/base/arena.c src/base/arena.h \
	src/base/clock.c src/base/clock.h \
	src/base/cursor.h \
	src/base/error.c src/base/error.h \
	src/base/hash.h \
	src/base/mem.c src/base/mem.h \
	src/base/printable.c src/base/printable.h \
	src/base/refs.h \
	src/base/table.c src/base/table.h \
	src/base/text.c src/base/text.h
libperftop_a_SOURCES += src/base/nearest.c src/base/nearest.h
libperftop_a_SOURCES += src/base/pretence.h
libperftop_a_SOURCES += src/base/site.h
libperftop_a_SOURCES += src/base/capabilities.c src/base/capabilities.h
libperftop_a_SOURCES += src/base/background.c src/base/background.h
libperftop_a_SOURCES += src/base/channel.c src/base/channel.h
