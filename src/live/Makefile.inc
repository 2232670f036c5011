libperftop_a_SOURCES += src/live/changes.c src/live/changes.h
libperftop_a_SOURCES += src/live/mappings.c src/live/mappings.h
libperftop_a_SOURCES += src/live/sideband.c src/live/sideband.h
libperftop_a_SOURCES += src/live/space_history.c src/live/space_history.h
