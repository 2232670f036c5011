libperftop_a_SOURCES += \
	src/live/live.c src/live/live.h \
	src/live/refresher.c src/live/refresher.h
