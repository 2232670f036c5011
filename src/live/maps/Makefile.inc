libperftop_a_SOURCES += \
	src/live/maps/map_changes.c src/live/maps/map_changes.h \
	src/live/maps/mappings.c src/live/maps/mappings.h \
	src/live/maps/sideband.c src/live/maps/sideband.h \
	src/live/maps/space_history.c src/live/maps/space_history.h
