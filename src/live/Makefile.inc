libperftop_a_SOURCES += \
	src/live/live.c src/live/live.h
