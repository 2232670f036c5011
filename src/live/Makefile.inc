libperftop_a_SOURCES += \
	src/live/live.c src/live/live.h \
	src/live/optional_capabilities.c src/live/optional_capabilities.h \
	src/live/refresher.c src/live/refresher.h
